"""A sandbox's shell: runs commands and handles workspace files for the worker, over a Unix socket.

This one file is mounted into images that teams bring, so it uses only the standard library of Python 3.8.
A connection carries one JSON request line and is answered with JSON lines. Closing it cancels the request.
"""

from __future__ import annotations

import argparse
import base64
import ctypes
import fcntl
import fnmatch
import gzip
import io
import json
import os
import re
import selectors
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import IO, Any, Iterator, cast

FORMAT = "1"
CHUNK_BYTES = 512 * 1024
MAX_ENTRIES = 200_000
WHOLE_FILE_BYTES = 16 * 2**20
LISTED_FILES = 200
MATCHES = 100
MATCHES_IN_A_FILE = 50
FIND_SECONDS = 20
UNLISTED = (".git", ".venv", "node_modules", "__pycache__")
PR_SET_NAME = 15
PR_SET_CHILD_SUBREAPER = 36


class Refused(Exception):
    pass


class Request:
    """Each `op_` method is an operation, and takes the request's other fields as its arguments."""

    def __init__(self, connection: socket.socket, options: argparse.Namespace) -> None:
        self.connection = connection
        self.body = connection.makefile("rb")
        self.root: str = os.path.realpath(options.workspace)
        self.notes: str = os.path.dirname(options.socket)
        self.may_exec: bool = not options.no_exec
        self.open_pipes: list[IO[bytes]] = []

    def serve(self) -> None:
        try:
            fields = json.loads(self.body.readline())
            reply = {"type": "result", **getattr(self, "op_" + fields.pop("op"))(**fields)}
        except OSError as error:
            place = f": {self.shown(error.filename)}" if isinstance(error.filename, str) else ""
            reply = {"type": "error", "message": f"{error.strerror or error}{place}"}
        except Exception as error:
            reply = {"type": "error", "message": str(error)}
        self.send(reply)
        self.connection.shutdown(socket.SHUT_RDWR)
        # A process left in the background would die of SIGPIPE if nobody read its output.
        for pipe in self.open_pipes:
            while os.read(pipe.fileno(), 65536):
                pass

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

    def op_exec(self, argv: list[str], env: dict[str, str], seconds: float, limit: int) -> dict[str, Any]:
        self.require_isolation()
        # Orphans become our children, so that even a daemon can be found and ended.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        if argv[0] == "bash" and not shutil.which("bash"):
            argv[0] = "sh"
        process = subprocess.Popen(
            argv,
            cwd=self.root,
            env={**os.environ, "HOME": self.root, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdout
        output, deadline = Excerpt(limit), time.monotonic() + seconds
        with selectors.DefaultSelector() as waiting:
            waiting.register(process.stdout, selectors.EVENT_READ)
            waiting.register(self.connection, selectors.EVENT_READ)
            pause, stopped = 0.05, False
            while not stopped and process.poll() is None:
                for ready, _ in waiting.select(pause):
                    if ready.fileobj is self.connection:
                        stopped = True
                    elif not output.read(process.stdout):
                        waiting.unregister(process.stdout)
                        pause = 0.0005
                pause = min(2 * pause, 0.05)
                reap_orphans(process.pid)
                stopped = stopped or time.monotonic() > deadline
            if stopped:
                kill_descendants()
            waiting.unregister(self.connection)
            for _ in range(32):
                if not (waiting.select(0) and output.read(process.stdout)):
                    break
        self.open_pipes.append(process.stdout)
        code = process.wait()
        return {"exitCode": code if code >= 0 else 128 - code, "output": output.text(), "timedOut": stopped}

    def op_stage(self, version: str, path: str, data: str | None = None) -> dict[str, Any]:
        """Puts a skill's file outside the workspace, or with no data says whether it is there."""
        self.require_isolation()
        folder = os.path.join(tempfile.gettempdir(), "skills", version)
        if data is not None:
            put(os.path.join(folder, path), base64.b64decode(data), 0o755)
        return {"folder": folder, "present": os.path.exists(os.path.join(folder, path))}

    def regular(self, path: str) -> str:
        """Opening anything else, such as a FIFO, could wait for ever."""
        real = self.resolve(path)
        if os.path.exists(real) and not os.path.isfile(real):
            raise Refused(f"{self.shown(real)} is not a regular file")
        return real

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Models edit one file in parallel calls, and each call is a process."""
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def op_read(self, path: str, offset: int, limit: int) -> dict[str, Any]:
        real = self.regular(path)
        with open(real, "rb") as file:
            file.seek(offset)
            return {"data": base64.b64encode(file.read(limit)).decode(), "size": os.path.getsize(real)}

    def op_write(self, path: str, data: str) -> dict[str, Any]:
        with self.alone():
            put(self.regular(path), base64.b64decode(data))
        return {}

    def op_edit(self, path: str, old: str, new: str, everywhere: bool) -> dict[str, Any]:
        real = self.regular(path)
        with self.alone(), open(real, "rb") as file:
            put(real, edited(file.read(WHOLE_FILE_BYTES + 1), old, new, everywhere))
        return {}

    def op_delete(self, path: str) -> dict[str, Any]:
        os.remove(self.resolve(path, follow=False))
        return {}

    def op_find(self, path: str, glob: str | None, text: str | None, after: str) -> dict[str, Any]:
        """The files past `after`, or with a text, their lines that have it."""
        top, deadline = self.resolve(path), time.monotonic() + FIND_SECONDS
        sizes = {self.shown(top): os.path.getsize(top)} if not os.path.isdir(top) else {}
        for name, entry in self.scan(top, UNLISTED).items() if not sizes else ():
            if not stat.S_ISDIR(entry[0]):
                sizes[f"/workspace/{name}"] = entry[1]
        later = sorted(one for one in sizes if one > after and wanted(one, self.shown(top), glob))
        found: list[dict[str, Any]] = []
        for one in later:
            if text is None:
                found.append({"path": one, "size": sizes[one]})
            else:
                with suppress(OSError, Refused), open(self.regular(one[len("/workspace/") :]), "rb") as file:
                    found += lines_with(file.read(WHOLE_FILE_BYTES), text, one)
            full = len(found) >= (LISTED_FILES if text is None else MATCHES) or time.monotonic() > deadline
            if full and one != later[-1]:
                return {"found": found, "next": one}
        return {"found": found, "next": None}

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

    def index_path(self, checkpoint: str) -> str:
        return os.path.join(self.notes, checkpoint + ".index")

    def remember(self, checkpoint: str, entries: dict[str, list[int]], weight: int, keep: str | None) -> None:
        for name in os.listdir(self.notes):
            if name.endswith(".index") and name != f"{keep}.index":
                os.remove(os.path.join(self.notes, name))
        with open(self.index_path(checkpoint), "w") as file:
            file.write(json.dumps([entries, weight]))

    def op_export(self, since: str | None, checkpoint: str, limit: int) -> dict[str, Any]:
        """Sends one layer, a gzipped tar: what changed since a stored checkpoint, or else everything."""
        entries = self.scan()
        size = sum(entry[1] for entry in entries.values())
        if size > limit:
            raise Refused(f"the workspace holds {size / 2**20:.1f} MiB, over the limit of {limit / 2**20:g} MiB")
        before: dict[str, list[int]] | None = None
        weight = 0
        with suppress(OSError, ValueError), open(self.index_path(str(since))) as file:
            before, weight = json.load(file)
        if before == entries or not (entries or since):
            return {"changed": False}
        # Once old layers outweigh the files that they add up to, one whole layer replaces them.
        if before is None or weight > 2 * size + 2**22:
            before, weight = {}, 0
        reset = not weight
        with io.BufferedWriter(Chunks(self), CHUNK_BYTES) as sink, gzip.GzipFile("", "wb", 1, sink) as packed:
            with tarfile.open(fileobj=packed, mode="w|", format=tarfile.PAX_FORMAT) as tar:
                tar.addfile(marker(".", "ORCA.format", FORMAT))
                for name in before.keys() - entries.keys():
                    tar.addfile(marker(name, "ORCA.deleted", "1"))
                for name, entry in entries.items():
                    if before.get(name) != entry:
                        with suppress(FileNotFoundError):
                            self.pack(tar, name, entry)
                        weight += entry[1]
        self.remember(checkpoint, entries, weight + 2**14, keep=since)
        return {"changed": True, "reset": reset}

    def pack(self, tar: tarfile.TarFile, name: str, entry: list[int]) -> None:
        path, member = os.path.join(self.root, name), tarfile.TarInfo(name)
        member.mode = stat.S_IMODE(entry[0])
        if stat.S_ISREG(entry[0]):
            member.size, member.mtime = entry[1], entry[2] // 10**9
            with Padded(path) as file:
                tar.addfile(member, file)
            return
        if stat.S_ISDIR(entry[0]):
            member.type = tarfile.DIRTYPE
        else:
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
        tar.addfile(member)

    def op_import(self, checkpoint: str) -> dict[str, Any]:
        """Unpacks the layers that follow the request line. If one is damaged, the workspace is left empty."""
        try:
            self.unpack_layers(checkpoint)
        except Exception:
            for entry in list(os.scandir(self.root)):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.remove)(entry.path)
            raise
        return {}

    def unpack_layers(self, checkpoint: str) -> None:
        folder_modes, weight, versioned = {}, 0, False
        with gzip.GzipFile("", "rb", fileobj=self.body) as packed:
            with tarfile.open(fileobj=packed, mode="r|", ignore_zeros=True) as tar:
                for member in tar:
                    if "ORCA.format" in member.pax_headers or not versioned:
                        if member.pax_headers.get("ORCA.format") != FORMAT:
                            raise Refused("the stored workspace has a format that this release does not know")
                        versioned, weight = True, weight + 2**14
                        continue
                    path = self.unpack(tar, member)
                    weight += member.size
                    if member.isdir():
                        folder_modes[path] = member.mode
        if not versioned:
            raise Refused("the stored workspace is empty")
        for path, mode in sorted(folder_modes.items(), reverse=True):
            if os.path.isdir(path) and os.path.realpath(path) == path:
                os.chmod(path, mode)
        self.remember(checkpoint, self.scan(), weight, keep=None)

    def unpack(self, tar: tarfile.TarFile, member: tarfile.TarInfo) -> str:
        path = self.resolve(member.name, follow=False)
        if os.path.isdir(path) and not os.path.islink(path):
            if member.isdir():
                return path
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.remove(path)
        if member.isdir():
            os.mkdir(path)
        elif member.issym():
            os.symlink(member.linkname, path)
        elif "ORCA.deleted" not in member.pax_headers:
            with open(path, "wb") as file:
                shutil.copyfileobj(cast("IO[bytes]", tar.extractfile(member)), file)
            os.chmod(path, member.mode & 0o777)
            os.utime(path, (member.mtime, member.mtime))
        return path


def put(path: str, data: bytes, mode: int = 0o644) -> None:
    """A write that fails, on a full disk say, leaves the old file whole. An old file's mode is kept."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.chmod(draft, os.stat(path).st_mode if os.path.exists(path) else mode)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


# The runner applies the next three functions to stored files, so that both kinds of file behave alike.
def edited(data: bytes, old: str, new: str, everywhere: bool) -> bytes:
    before, after = old.encode(), new.encode()
    # A model writes LF, whatever the file has.
    if b"\r\n" in data and (before not in data or data.count(b"\r\n") == data.count(b"\n")):
        before, after = (re.sub(rb"\r?\n", b"\r\n", text) for text in (before, after))
    count = data.count(before)
    if len(data) + count * max(0, len(after) - len(before)) > WHOLE_FILE_BYTES:
        raise Refused(f"a file that is edited may have at most {WHOLE_FILE_BYTES // 2**20} MiB")
    if not count:
        raise Refused("oldText is not in the file: read the file, and copy the text exactly")
    if not everywhere and data.find(before) != data.rfind(before):
        raise Refused("oldText is in the file more than once: give more of the text around it, or set replaceAll")
    return data.replace(before, after)


def wanted(path: str, folder: str, glob: str | None) -> bool:
    """A glob may match the file's name, its path within the folder, or its whole path."""
    spellings = (os.path.basename(path), path[len(folder) :].lstrip("/"), path)
    globs = (glob, glob.replace("**/", "")) if glob else ("*",)
    return any(fnmatch.fnmatchcase(spelling, one) for spelling in spellings for one in globs)


def lines_with(data: bytes, text: str, path: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    text = text.lower()
    for number, line in enumerate(io.BytesIO(b"" if b"\0" in data else data), 1):
        words = line.decode(errors="replace").rstrip("\r\n")
        at = words.lower().find(text)
        if at >= 0 and len(found) == MATCHES_IN_A_FILE:
            found[-1]["moreInFile"] = True
            break
        if at >= 0:
            found.append({"path": path, "line": number, "text": words[max(0, at - 100) :][:300]})
    return found


def marker(name: str, key: str, value: str) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.pax_headers = {key: value}
    return member


class Padded(io.FileIO):
    """A file that shrinks while it is packed must still fill its member. The next export sends it again."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size).ljust(size or 0, b"\0")


class Chunks(io.RawIOBase):
    def __init__(self, request: Request) -> None:
        self.request = request

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = data[:CHUNK_BYTES]
        self.request.send({"type": "state", "data": base64.b64encode(chunk).decode()})
        return len(chunk)


class Excerpt:
    """The start and the end of a command's output."""

    def __init__(self, limit: int) -> None:
        self.half, self.total, self.kept = limit // 2, 0, bytearray()

    def read(self, pipe: IO[bytes]) -> bool:
        data = os.read(pipe.fileno(), 65536)
        self.total += len(data)
        self.kept += data
        del self.kept[self.half : -self.half]
        return bool(data)

    def text(self) -> str:
        left_out = self.total - len(self.kept)
        gap = f"\n[{left_out} bytes left out]\n".encode() if left_out else b""
        return (self.kept[: self.half] + gap + self.kept[self.half :]).decode(errors="replace")


def reap_orphans(command: int) -> None:
    """Until it is reaped, a daemon that has ended looks alive to a script that waits for it."""
    while True:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None or ended.si_pid == command:
            return
        os.waitpid(ended.si_pid, 0)


def kill_descendants() -> None:
    """Kills our children until none is left alive: their children become ours in turn."""
    for _ in range(1000):
        children = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                state, parent, group = file.read().rpartition(b")")[2].split()[:3]
                if int(parent) == os.getpid() and state != b"Z":
                    children.append((int(pid), int(group)))
        if not children:
            return
        for child, child_group in children:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.killpg(child_group, signal.SIGKILL)
        time.sleep(0.005)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--socket", required=True)
    parser.add_argument("--workspace", required=True)
    parser.add_argument("--no-exec", action="store_true")
    options = parser.parse_args()
    if not options.no_exec:
        # Under its own name, a command that ends every python3 would end the shell too.
        ctypes.CDLL(None).prctl(PR_SET_NAME, b"orca-shell", 0, 0, 0)
    with suppress(FileNotFoundError):
        os.remove(options.socket)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(options.socket)
    listener.listen(128)
    # The worker keeps one connection open. While it does, SIGTERM waits: the worker still has state to store.
    holders: set[socket.socket] = set()
    stopping: list[int] = []
    wake, woken = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGTERM, lambda number, _: stopping.append(number))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    waiting = selectors.PollSelector()
    waiting.register(listener, selectors.EVENT_READ)
    waiting.register(woken, selectors.EVENT_READ)
    while holders or not stopping:
        for ready, _ in waiting.select():
            if ready.fileobj is woken:
                woken.recv(64)
            elif ready.fileobj is not listener:
                holders.remove(holder := cast(socket.socket, waiting.unregister(ready.fileobj).fileobj))
                holder.close()
            else:
                connection = listener.accept()[0]
                with suppress(OSError):
                    if connection.recv(1, socket.MSG_PEEK) == b"\n":
                        connection.sendall(connection.recv(1))
                        holders.add(connection)
                        waiting.register(connection, selectors.EVENT_READ)
                        continue
                    if os.fork() == 0:
                        serve_forked(connection, options, [listener, *holders])
                connection.close()


def serve_forked(connection: socket.socket, options: argparse.Namespace, inherited: list[socket.socket]) -> None:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # A request ends with its connection. Unlike SIG_IGN, a handler is not inherited by commands.
        signal.signal(signal.SIGTERM, lambda *_: None)
        for other in inherited:
            other.close()
        Request(connection, options).serve()
    finally:
        sys.stderr.flush()
        os._exit(0)


if __name__ == "__main__":
    main()
