"""Random work in one workspace, stored in layers, must unpack to the same files in another."""

import base64
import itertools
import json
import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orca_core.shell import ROOT, command
from tests.core.properties import seeded
from tests.support.waiting import eventually

NAMES = st.sampled_from(["a", "b", "c d", "é\n", os.fsdecode(b"\xff"), "x" * 120])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
STEPS = st.one_of(
    st.tuples(st.just("write"), PATHS, st.binary(max_size=4)),
    st.tuples(st.just("folder"), PATHS, st.none()),
    st.tuples(st.just("link"), PATHS, PATHS | st.sampled_from(["..", "/nowhere"])),
    st.tuples(st.just("move"), PATHS, PATHS),
    st.tuples(st.just("remove"), PATHS, st.none()),
    st.tuples(st.just("mode"), PATHS, st.sampled_from([0o700, 0o755, 0o750])),
)
CHECKPOINTS = (f"c{number}" for number in itertools.count())


class Shell:
    def __init__(self, folder):
        self.socket, self.root = Path(folder, "shell.sock"), Path(folder, "workspace")

    def ask(self, request, body=b""):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.socket))
            connection.sendall(json.dumps(request).encode() + b"\n" + body)
            if body:
                connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as answer:
                *chunks, result = map(json.loads, answer)
        assert result["type"] == "result", result
        return result, b"".join(base64.b64decode(chunk["data"]) for chunk in chunks)

    def empty(self):
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()

    def contents(self):
        found = {}
        for parent, folders, files in os.walk(self.root):
            for path in (Path(parent, name) for name in folders + files):
                mode = path.lstat().st_mode
                content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
                found[path.relative_to(self.root)] = mode, content
        return found

    def clear_way(self, name):
        """Makes real folders above the path, whatever was there, and removes what is at it."""
        path = self.root
        for part in name.split("/"):
            if path.is_symlink() or not path.is_dir():
                path.unlink(missing_ok=True)
                path.mkdir()
            path /= part
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        return path

    def do(self, action, name, argument):
        existing = sorted(self.contents())
        other = self.root / existing[len(name) % len(existing)] if existing else None
        match action:
            case "write":
                self.clear_way(name).write_bytes(argument)
            case "folder":
                self.clear_way(name).mkdir()
            case "link":
                self.clear_way(name).symlink_to(argument)
            case "remove" if other:
                self.clear_way(str(other.relative_to(self.root)))
            case "move" if other:
                with suppress(OSError):
                    other.rename(self.clear_way(argument))
            case "mode" if other and not other.is_symlink():
                other.chmod(argument)


@contextmanager
def running_shell():
    with tempfile.TemporaryDirectory(prefix="orca-") as folder:
        shell = Shell(folder)
        shell.empty()
        with subprocess.Popen([*command(sys.executable, ROOT, shell.socket, shell.root), "--no-exec"]) as process:
            try:
                eventually(shell.socket.exists)
                yield shell
            finally:
                process.kill()


@pytest.fixture(scope="module")
def shells():
    with running_shell() as one, running_shell() as other:
        yield one, other


@seeded(80)
@given(st.lists(st.tuples(st.lists(STEPS, max_size=5), st.sampled_from(["stored", "moved", "lost"])), max_size=6))
def test_the_stored_layers_always_unpack_to_the_workspace(shells, runs):
    (here, there), stored, since = shells, b"", None
    here.empty()
    for steps, fate in [*runs, ([], "moved")]:
        for step in steps:
            here.do(*step)
        name = next(CHECKPOINTS)
        result, layer = here.ask({"op": "export", "since": since, "checkpoint": name, "limit": 2**20})
        # A lost layer is one that the runner never committed.
        if result["changed"] and fate != "lost":
            stored, since = (b"" if result["reset"] else stored) + layer, name
        if fate == "moved":
            there.empty()
            if since:
                there.ask({"op": "import", "checkpoint": since}, stored)
            assert there.contents() == here.contents()
            here, there = there, here
