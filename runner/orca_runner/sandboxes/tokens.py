"""Which sandbox a worker's token stands for."""

from orca_core.errors import Unauthorized
from orca_core.web import same_token
from orca_runner.sandboxes.sandbox import Sandbox


class Tokens:
    def __init__(self) -> None:
        self._sandboxes: dict[str, Sandbox] = {}

    def expect(self, sandbox: Sandbox) -> None:
        self._sandboxes[sandbox.registration_token] = sandbox

    def revoke(self, sandbox: Sandbox) -> None:
        for token in (sandbox.registration_token, sandbox.token):
            self._sandboxes.pop(token or "", None)

    def register(self, registration_token: str, token: str, sandbox_id: str | None, session_id: str | None) -> None:
        """Swaps the token of the pod's spec for the worker's own. Only that same worker can repeat it."""
        sandbox = self._sandboxes.get(registration_token)
        if (
            sandbox is None
            or registration_token != sandbox.registration_token
            or not same_token(token, sandbox.token or token)
            or self._sandboxes.get(token, sandbox) is not sandbox
            or token == registration_token
            or sandbox_id not in (None, sandbox.id)
            or session_id not in (None, sandbox.session_id or session_id)
        ):
            raise Unauthorized("the registration token is wrong or has been used")
        sandbox.token, self._sandboxes[token] = token, sandbox
        sandbox.registrations += 1
        sandbox.changed.notify()

    def holder(self, token: str) -> Sandbox:
        sandbox = self._sandboxes.get(token)
        if sandbox is None or token != sandbox.token:
            raise Unauthorized("the worker's token is wrong, or its sandbox has been released")
        return sandbox
