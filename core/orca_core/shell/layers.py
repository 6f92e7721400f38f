"""The workspace as it is stored: gzipped tar layers, each with what changed since the last."""

from __future__ import annotations

import base64
import gzip
import io
import json
import os
import shutil
import stat
import tarfile
from contextlib import suppress
from typing import IO, Any, cast

from orca_core.shell.request import Refused, Request

FORMAT = "1"
CHUNK_BYTES = 512 * 1024


def op_export(request: Request, since: str | None, checkpoint: str, limit: int) -> dict[str, Any]:
    """Sends one layer, a gzipped tar: what changed since a stored checkpoint, or else everything."""
    entries = request.scan()
    size = sum(entry[1] for entry in entries.values())
    if size > limit:
        raise Refused(f"the workspace holds {size / 2**20:.1f} MiB, over the limit of {limit / 2**20:g} MiB")
    before: dict[str, list[int]] | None = None
    weight = 0
    with suppress(OSError, ValueError), open(index_path(request, str(since))) as file:
        before, weight = json.load(file)
    if before == entries or not (entries or since):
        return {"changed": False}
    # Once old layers outweigh the files that they add up to, one whole layer replaces them.
    if before is None or weight > 2 * size + 2**22:
        before, weight = {}, 0
    reset = not weight
    with io.BufferedWriter(Chunks(request), CHUNK_BYTES) as sink, gzip.GzipFile("", "wb", 1, sink) as packed:
        with tarfile.open(fileobj=packed, mode="w|", format=tarfile.PAX_FORMAT) as tar:
            tar.addfile(marker(".", "ORCA.format", FORMAT))
            for name in before.keys() - entries.keys():
                tar.addfile(marker(name, "ORCA.deleted", "1"))
            for name, entry in entries.items():
                if before.get(name) != entry:
                    with suppress(FileNotFoundError):
                        pack(request, tar, name, entry)
                    weight += entry[1]
    remember(request, checkpoint, entries, weight + 2**14, keep=since)
    return {"changed": True, "reset": reset}


def pack(request: Request, tar: tarfile.TarFile, name: str, entry: list[int]) -> None:
    path, member = os.path.join(request.root, name), tarfile.TarInfo(name)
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


def op_import(request: Request, checkpoint: str) -> dict[str, Any]:
    """Unpacks the layers that follow the request line. If one is damaged, the workspace is left empty."""
    try:
        unpack_layers(request, checkpoint)
    except Exception:
        for entry in list(os.scandir(request.root)):
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.remove)(entry.path)
        raise
    return {}


def unpack_layers(request: Request, checkpoint: str) -> None:
    folder_modes, weight, versioned = {}, 0, False
    with gzip.GzipFile("", "rb", fileobj=request.body) as packed:
        with tarfile.open(fileobj=packed, mode="r|", ignore_zeros=True) as tar:
            for member in tar:
                if "ORCA.format" in member.pax_headers or not versioned:
                    if member.pax_headers.get("ORCA.format") != FORMAT:
                        raise Refused("the stored workspace has a format that this release does not know")
                    versioned, weight = True, weight + 2**14
                    continue
                path = unpack(request, tar, member)
                weight += member.size
                if member.isdir():
                    folder_modes[path] = member.mode
    if not versioned:
        raise Refused("the stored workspace is empty")
    for path, mode in sorted(folder_modes.items(), reverse=True):
        if os.path.isdir(path) and os.path.realpath(path) == path:
            os.chmod(path, mode)
    remember(request, checkpoint, request.scan(), weight, keep=None)


def unpack(request: Request, tar: tarfile.TarFile, member: tarfile.TarInfo) -> str:
    path = request.resolve(member.name, follow=False)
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


def index_path(request: Request, checkpoint: str) -> str:
    return os.path.join(request.notes, checkpoint + ".index")


def remember(request: Request, checkpoint: str, entries: dict[str, list[int]], weight: int, keep: str | None) -> None:
    for name in os.listdir(request.notes):
        if name.endswith(".index") and name != f"{keep}.index":
            os.remove(os.path.join(request.notes, name))
    with open(index_path(request, checkpoint), "w") as file:
        file.write(json.dumps([entries, weight]))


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
