import base64
import hashlib
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from orca_core.codec import Json, dumps
from orca_core.errors import Forbidden, NotFound
from orca_core.store import skills
from orca_core.store.skills import MAIN_FILE, Skill
from orca_core.wire import Name
from orca_runner import volumes, workspace
from orca_runner.tools import Call, tool
from orca_runner.tools.commands import Seconds, execute
from orca_runner.tools.files import Offset, text_part

_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node"}
SkillPath = Annotated[str, Field(max_length=1024, description="Within the skill's folder")]


async def _attached(call: Call, name: str) -> Skill:
    attached = call.run.session.profile.skills or []
    if name not in attached:
        raise Forbidden(f"the profile has no skill {name!r}: it has {', '.join(attached) or 'none'}")
    return await call.run.runner.store.read(skills.get, call.tenant, name)


async def _bytes(call: Call, skill: Skill, path: str) -> bytes:
    if path == MAIN_FILE:
        return skill.body.encode()
    return await call.run.runner.store.read(skills.read_resource, call.tenant, skill.name, path)


@tool()
async def read_skill(call: Call, skill: Name, path: SkillPath = MAIN_FILE, offset: Offset = 0) -> Json:
    """Read a skill's instructions, which come with the list of its files, or read one of those files."""
    found, path = await _attached(call, skill), str(PurePosixPath(path))
    async with volumes.turn_of(call.run.session):
        data = await _bytes(call, found, path)
    files = {"files": [one.path for one in found.resources]} if (path, offset) == (MAIN_FILE, 0) else {}
    return text_part(data[offset:], offset, len(data)) | files


@tool()
async def run_skill_script(
    call: Call,
    skill: Name,
    script: SkillPath,
    args: Annotated[tuple[str, ...], Field(max_length=1000)] = (),
    timeout_seconds: Seconds = 120,
) -> Json:
    """Run one of a skill's scripts in /workspace. $SKILL_DIR is the folder of the skill's files."""
    found, path = await _attached(call, skill), PurePosixPath(script)
    names = [one.path for one in found.resources]
    if str(path) not in names:
        raise NotFound(f"skill {skill!r} has no script {script!r}: its files are {', '.join(names) or 'none'}")
    async with volumes.turn_of(call.run.session):
        folder = await _staged(call, found)
    interpreter = [_INTERPRETERS[path.suffix]] if path.suffix in _INTERPRETERS else []
    return await execute(call, [*interpreter, f"{folder}/{path}", *args], timeout_seconds, {"SKILL_DIR": folder})


async def _staged(call: Call, skill: Skill) -> str:
    """Each version of a skill is sent to a sandbox once, to a folder outside the workspace and its checkpoints."""
    request = {"op": "stage", "version": hashlib.sha256(dumps(skill)).hexdigest()[:16]}
    answer = await workspace.shell(call.run, request | {"path": MAIN_FILE})
    if not answer["present"]:
        # SKILL.md goes last, so that its presence says that the folder is whole.
        for path in (*(one.path for one in skill.resources), MAIN_FILE):
            data = _runnable(path, await _bytes(call, skill, path))
            await workspace.shell(call.run, request | {"path": path, "data": base64.b64encode(data).decode()})
    return str(answer["folder"])


def _runnable(path: str, data: bytes) -> bytes:
    """Neither the kernel nor a shell reads a script that an editor saved with a BOM or CRLF."""
    text = data.removeprefix(b"\xef\xbb\xbf")
    is_script = (path.endswith(".sh") or text.startswith(b"#!")) and b"\0" not in text
    return text.replace(b"\r\n", b"\n") if is_script else data
