"""The failures that only a client meets. What the API refuses is raised as the error of its status."""

from orca_core.errors import OrcaError, Unavailable


class Unreachable(Unavailable):
    """The API did not answer. A run that it had accepted goes on."""

    retry_after = 0


class RunFailed(OrcaError):
    """The run ended with no answer. `outcome` is `error`, `cancelled` or `interrupted`."""

    # The request itself succeeded, and no HTTP error may be taken for this one.
    status = 200

    def __init__(self, message: str, outcome: str = "error", run_id: str = "") -> None:
        super().__init__(message)
        self.outcome = outcome
        self.run_id = run_id
