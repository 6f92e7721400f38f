"""Starting a component in this process."""

import os
import signal
import threading
import time
from importlib import import_module
from typing import Literal, get_args

lazy from pydantic import ValidationError

from orca_core.errors import Invalid, describe_invalid

Component = Literal["conductor", "runner", "worker", "operator"]
COMPONENTS = get_args(Component)
# Longer than any component of the local stack takes to stop in order.
ORPHAN_SECONDS = 45


def serve(component: str, *, supervised: bool) -> None:
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        import_module(f"orca_{component}.main").main()
    except ValidationError as error:
        if not error.title.endswith("Settings"):
            raise
        # A field is named by its variable where that is not the usual one.
        names = [(str(finding["loc"][0]), finding) for finding in error.errors()]
        findings = [{**finding, "loc": [name if name.isupper() else f"ORCA_{name.upper()}"]} for name, finding in names]
        raise Invalid(f"the {component}'s environment is wrong: {describe_invalid(findings)}") from None


def _stop_with_parent() -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(ORPHAN_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)
