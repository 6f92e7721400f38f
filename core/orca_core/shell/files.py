"""Reading, writing and finding the workspace's files."""

from __future__ import annotations

import base64
import fcntl
import fnmatch
import io
import os
import re
import stat
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from orca_core.shell.request import Refused, Request

WHOLE_FILE_BYTES = 16 * 2**20
LISTED_FILES = 200
MATCHES = 100
MATCHES_IN_A_FILE = 50
FIND_SECONDS = 20
UNLISTED = (".git", ".venv", "node_modules", "__pycache__")


def op_stage(request: Request, version: str, path: str, data: str | None = None) -> dict[str, Any]:
    """Puts a skill's file outside the workspace, or with no data says whether it is there."""
    request.require_isolation()
    folder = os.path.join(tempfile.gettempdir(), "skills", version)
    if data is not None:
        put(os.path.join(folder, path), base64.b64decode(data), 0o755)
    return {"folder": folder, "present": os.path.exists(os.path.join(folder, path))}


def regular(request: Request, path: str) -> str:
    """Opening anything else, such as a FIFO, could wait for ever."""
    real = request.resolve(path)
    if os.path.exists(real) and not os.path.isfile(real):
        raise Refused(f"{request.shown(real)} is not a regular file")
    return real


@contextmanager
def alone(request: Request) -> Iterator[None]:
    """Models edit one file in parallel calls, and each call is a process."""
    folder = os.open(request.root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def op_read(request: Request, path: str, offset: int, limit: int) -> dict[str, Any]:
    real = regular(request, path)
    with open(real, "rb") as file:
        file.seek(offset)
        return {"data": base64.b64encode(file.read(limit)).decode(), "size": os.path.getsize(real)}


def op_write(request: Request, path: str, data: str) -> dict[str, Any]:
    with alone(request):
        put(regular(request, path), base64.b64decode(data))
    return {}


def op_edit(request: Request, path: str, old: str, new: str, everywhere: bool) -> dict[str, Any]:
    real = regular(request, path)
    with alone(request), open(real, "rb") as file:
        put(real, edited(file.read(WHOLE_FILE_BYTES + 1), old, new, everywhere))
    return {}


def op_delete(request: Request, path: str) -> dict[str, Any]:
    os.remove(request.resolve(path, follow=False))
    return {}


def op_find(request: Request, path: str, glob: str | None, text: str | None, after: str) -> dict[str, Any]:
    """The files past `after`, or with a text, their lines that have it."""
    top, deadline = request.resolve(path), time.monotonic() + FIND_SECONDS
    sizes = {request.shown(top): os.path.getsize(top)} if not os.path.isdir(top) else {}
    for name, entry in request.scan(top, UNLISTED).items() if not sizes else ():
        if not stat.S_ISDIR(entry[0]):
            sizes[f"/workspace/{name}"] = entry[1]
    later = sorted(one for one in sizes if one > after and wanted(one, request.shown(top), glob))
    found: list[dict[str, Any]] = []
    for one in later:
        if text is None:
            found.append({"path": one, "size": sizes[one]})
        else:
            with suppress(OSError, Refused), open(regular(request, one[len("/workspace/") :]), "rb") as file:
                found += lines_with(file.read(WHOLE_FILE_BYTES), text, one)
        full = len(found) >= (LISTED_FILES if text is None else MATCHES) or time.monotonic() > deadline
        if full and one != later[-1]:
            return {"found": found, "next": one}
    return {"found": found, "next": None}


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
