"""Uploading SKILL.md folders."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from orca_cli import documents, terminal
from orca_client import Client
from orca_client.client import route
from orca_core.errors import Invalid, NotFound
from orca_core.limits import MIB, REQUEST_BYTES, mebibytes

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FILES = 1000
_FILE_BYTES = 16 * MIB


class Folder(NamedTuple):
    name: str
    body: str
    files: dict[str, Path]


def find(paths: list[Path]) -> list[Folder]:
    """Each path is a SKILL.md, its folder, or a folder of such folders."""
    found: dict[str, Folder] = {}
    for path in paths:
        direct = path if path.name == "SKILL.md" else path / "SKILL.md"
        entries = [direct] if direct.is_file() else sorted(path.glob("*/SKILL.md"))
        if not entries:
            raise Invalid(f"no SKILL.md in {path}, nor in the folders directly below it")
        for entry in entries:
            folder = _read(entry)
            if found.setdefault(folder.name, folder) != folder:
                raise Invalid(f"{entry}: another of these skills is also named {folder.name!r}")
    return list(found.values())


def _read(entry: Path) -> Folder:
    """The API takes the description from the front matter. Only the name is needed here."""
    body = documents.text_of(entry, REQUEST_BYTES).replace("\r\n", "\n")
    front = _FRONT_MATTER.match(body)
    headers = documents.parse_yaml(str(entry), front[1]) if front else []
    name = headers[0].value.get("name") if headers and isinstance(headers[0].value, dict) else None
    return Folder(str(name or entry.resolve().parent.name), body, _files(entry))


def _files(entry: Path) -> dict[str, Path]:
    root, files = entry.parent, {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        for path in (Path(parent, name) for name in (*folders, *names) if not name.startswith(".")):
            # A link could put any file of this machine in front of a model.
            if path.is_symlink() and path != entry:
                raise Invalid(f"{path} is a symbolic link: put a copy in its place")
            if path.is_file() and path != entry:
                if path.stat().st_size > _FILE_BYTES:
                    raise Invalid(f"{path} is over the limit of {mebibytes(_FILE_BYTES)}")
                files[path.relative_to(root).as_posix()] = path
        if len(files) > _FILES:
            raise Invalid(f"{root} has more than {_FILES} files")
    return files


def push(api: Client, folder: Folder) -> None:
    """Sends only the files that differ, and removes those that the folder no longer has."""
    at = route("skills", folder.name)
    try:
        old = api.request("GET", at)
    except NotFound:
        old = {}
    stored = {one["path"]: one["sha256"] for one in old.get("resources", ())}
    if changed := old.get("body") != folder.body:
        api.put("skills", folder.name, {"body": folder.body})
    for path in sorted(stored.keys() - folder.files.keys()):
        api.request("DELETE", f"{at}/resources/{quote(path)}")
        changed = True
    for path, file in sorted(folder.files.items()):
        try:
            data = file.read_bytes()
        except OSError as error:
            raise Invalid(f"{file}: {error.strerror}") from None
        if hashlib.sha256(data).hexdigest() != stored.get(path):
            api.request("PUT", f"{at}/resources/{quote(path)}", content=data)
            changed = True
    terminal.say(f"skill/{folder.name} {'created' if not old else 'configured' if changed else 'unchanged'}")
