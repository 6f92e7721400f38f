"""A run's `files`, which are copied into its workspace before the model is asked."""

from orca_core import paths
from orca_core.errors import Forbidden, Invalid, NotFound
from orca_core.paths import WORKSPACE
from orca_runner import volumes
from orca_runner.access import Access
from orca_runner.run import Run

_READERS = {"read_file", "search_files", "bash", "run_skill_script"}


async def deliver(run: Run, names: list[str]) -> str:
    """Gives the block that tells the model of them. The caller chose the files, so `fs.read` need not cover them."""
    if _READERS.isdisjoint(run.tools):
        raise Invalid("the run has files, but its profile has no tool that reads them: add read_file to its tools")
    access, lines = Access(run.session.profile), []
    for path in dict.fromkeys("/" + paths.key_of(name) for name in names):
        if access.denies(path):
            raise Forbidden(f"the profile's fs.deny refuses the run's file {path}")
        copy = f"{WORKSPACE}/inputs{path}"
        try:
            size = await volumes.copy(run, volumes.Storage(run), path, copy)
        except NotFound:
            raise NotFound(
                f"the run's file {path} is not stored: upload it with PUT /api/storage/objects{path}"
            ) from None
        lines.append(f"- {copy} ({size} bytes)\n")
    return f"--- FILES FOR THIS TASK ---\n{''.join(lines)}---\n\n"
