"""orcactl as a real process, on pipes or on a terminal."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

COMMAND = [sys.executable, "-m", "orca_cli"]
# Takes the terminal as its own, so that Ctrl-C reaches it as a signal.
_ON_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
# A shell's background job ignores SIGINT, and so would every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Orcactl:
    def __init__(self, folder, **env):
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_STATE_HOME": str(folder / "state"), **env}

    def __call__(self, *arguments, code=0, stdin="", **env):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            timeout=150,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "-o", "json", **options).stdout)

    @contextmanager
    def started(self, *arguments, **env):
        """Both outputs are on one pipe."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = [*COMMAND, *map(str, arguments)]
        with subprocess.Popen(command, env=self.env | env, cwd=self.folder, **streams) as process:
            try:
                yield Live(process, process.stdout.fileno())
            finally:
                process.kill()

    @contextmanager
    def on_terminal(self, *arguments):
        ours, theirs = pty.openpty()
        command = [sys.executable, "-c", _ON_TERMINAL, *COMMAND, *map(str, arguments)]
        with subprocess.Popen(command, env=self.env | {"TERM": "xterm"}, cwd=self.folder, stdin=theirs) as process:
            os.close(theirs)
            try:
                yield Live(process, ours)
            finally:
                process.kill()
                os.close(ours)


class Live:
    def __init__(self, process, descriptor):
        self.process, self._descriptor = process, descriptor
        self._bytes, self._matched = b"", 0

    @property
    def output(self):
        return self._bytes.decode(errors="replace")

    def _read(self, deadline):
        assert select.select([self._descriptor], [], [], max(deadline - time.monotonic(), 0))[0], self.output
        data = b""
        # A terminal that its program has left reads as an error.
        with suppress(OSError):
            data = os.read(self._descriptor, 65536)
        self._bytes += data
        return data

    def expect(self, pattern):
        deadline = time.monotonic() + 120
        while not (found := re.compile(pattern).search(self.output, self._matched)):
            assert self._read(deadline), f"it ended without {pattern!r}: {self.output}"
        self._matched = found.end()
        return found

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def finish(self):
        deadline = time.monotonic() + 120
        while self._read(deadline):
            pass
        return self.process.wait(60)
