"""A throwaway PostgreSQL server."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.api import unique
from tests.support.ports import free_port
from tests.support.tools import program


class Postgres:
    def __init__(self, folder):
        self._bin = Path(program("initdb", "install PostgreSQL's server")).resolve().parent
        self._folder, self.port = folder, free_port()
        # The server refuses to run as root.
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._user:
            shutil.chown(folder, "nobody")
        self._as_owner("initdb", "-D", "data", "-U", "orca", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _as_owner(self, name, *arguments):
        subprocess.run(
            [self._bin / name, *arguments], cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._user
        )

    @property
    def pid(self):
        return int(Path(self._folder, "data/postmaster.pid").read_text().split()[0])

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=300"
        self._as_owner("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self, mode="fast"):
        self._as_owner("pg_ctl", "-D", "data", "-m", mode, "-w", "stop")

    def client(self, name, *arguments):
        return subprocess.run([self._bin / name, *arguments], check=True, capture_output=True).stdout

    def database(self):
        """The URL of a new, empty one."""
        name = unique("orca").replace("-", "_")
        self.client("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "orca", name)
        return f"postgresql://orca@127.0.0.1:{self.port}/{name}"


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(prefix="orca-postgres-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            if Path(folder, "data/postmaster.pid").exists():
                server.stop("immediate")
