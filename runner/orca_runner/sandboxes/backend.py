"""The seam between the sandbox pool and whatever makes sandboxes."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from orca_core.policy import RunnerPolicy, SandboxTemplate

PolicyListener = Callable[[RunnerPolicy, dict[str, str]], None]


class SandboxListener(Protocol):
    def pending(self, sandbox_id: str, reason: str) -> None:
        """Not ready yet, for a reason that may pass."""

    def lost(self, sandbox_id: str, reason: str) -> None:
        """Gone, or never going to be ready. An id that the pool does not know is ignored."""


class Backend(Protocol):
    def running(self, sandboxes: SandboxListener, on_policy: PolicyListener) -> AbstractAsyncContextManager[None]:
        """Entering removes the sandboxes of an earlier life, and reports the Runner's policy and labels once.

        Both listeners then hear of every change. Leaving removes every sandbox that is left.
        """

    async def create(self, sandbox_id: str, token: str, template: SandboxTemplate) -> None:
        """Start a sandbox whose worker will register with `token`. An OrcaError says why it cannot be."""

    async def bound(self, sandbox_id: str, tenant: str, profile: str, session_id: str) -> None:
        """Record whom the sandbox serves, for people to see. No run waits for this."""

    async def delete(self, sandbox_id: str) -> None:
        """Remove it, trying until that has worked. One that is already gone is no error."""

    async def is_being_removed(self) -> bool:
        """Whether the whole installation is being deleted, so that a store which is away will not come back."""
