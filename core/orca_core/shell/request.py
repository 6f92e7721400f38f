"""One request to the shell: its connection, and the workspace that it may touch."""

from __future__ import annotations

import argparse
import json
import os
import socket
import stat
from contextlib import suppress
from typing import IO, Any

MAX_ENTRIES = 200_000


class Refused(Exception):
    pass


class Request:
    def __init__(self, connection: socket.socket, options: argparse.Namespace) -> None:
        self.connection = connection
        self.body = connection.makefile("rb")
        self.root: str = os.path.realpath(options.workspace)
        self.notes: str = os.path.dirname(options.socket)
        self.may_exec: bool = not options.no_exec
        self.open_pipes: list[IO[bytes]] = []

    def send(self, message: dict[str, Any]) -> None:
        self.connection.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def resolve(self, path: str, follow: bool = True) -> str:
        joined = os.path.normpath(os.path.join(self.root, path))
        folder, name = os.path.split(joined)
        real = os.path.realpath(joined) if follow else os.path.join(os.path.realpath(folder), name)
        if os.path.commonpath([self.root, real]) != self.root:
            raise Refused(f"{path} is outside /workspace")
        return real

    def shown(self, path: str) -> str:
        return path.replace(self.root, "/workspace", 1)

    def require_isolation(self) -> None:
        if not self.may_exec:
            raise Refused(
                "commands are refused here, since nothing would isolate them: "
                "install bubblewrap on Linux, with user namespaces allowed, and start the runner again"
            )

    def scan(self, top: str | None = None, skipped: tuple[str, ...] = ()) -> dict[str, list[int]]:
        """Each entry's mode, size and change times, parents first."""
        found: dict[str, list[int]] = {}
        folders = [top or self.root]
        while folders:
            with suppress(FileNotFoundError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        info = entry.stat(follow_symlinks=False)
                        name = entry.path[len(self.root) + 1 :]
                        if stat.S_ISDIR(info.st_mode) and entry.name not in skipped:
                            folders.append(entry.path)
                            found[name] = [info.st_mode, 0]
                        elif stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
                            found[name] = [info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns]
            if len(found) > MAX_ENTRIES:
                raise Refused(f"the workspace has more than the limit of {MAX_ENTRIES} files")
        return found
