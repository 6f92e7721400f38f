"""A tour that needs no key: a stack, a profile and a run, all thrown away afterwards."""

import tempfile
from pathlib import Path

from orca_cli import manifests, requests, stack

_PROMPT = """/write_file {"path": "hello.txt", "content": "Hello from a sandbox"}
/read_file {"path": "hello.txt"}
/time_now"""


def show() -> None:
    with tempfile.TemporaryDirectory() as data, stack.running(0, Path(data), manifests.Manifests(), []) as local:
        requests.apply(local.context, manifests.load([Path(__file__).with_name("hello.yaml")]))
        requests.run(local.context, "hello", _PROMPT, None)
