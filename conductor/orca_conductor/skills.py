"""A skill as clients send it."""

import base64
import re
from typing import Literal

import yaml
from pydantic import Field

from orca_core import paths
from orca_core.errors import Invalid
from orca_core.store.skills import MAIN_FILE, Skill
from orca_core.wire import Name, Strict

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\r?\n(.*?\n)?---[ \t]*(\r?\n|$)", re.DOTALL)
_FRONT_MATTER_CHARACTERS = 16_000
_DESCRIPTION_CHARACTERS = 2000


class SkillFile(Strict):
    path: str
    content: str | None = None
    """Omitted, the file stays as it is stored, so that what GET gave can be sent back."""
    encoding: Literal["text", "base64"] = "text"
    size: int | None = Field(None, json_schema_extra={"readOnly": True})
    sha256: str | None = Field(None, json_schema_extra={"readOnly": True})
    content_type: str | None = Field(None, json_schema_extra={"readOnly": True})

    def data(self) -> bytes | None:
        if self.content is None or self.encoding == "text":
            return None if self.content is None else self.content.encode()
        try:
            return base64.b64decode("".join(self.content.split()), validate=True)
        except ValueError:
            raise Invalid(f"the content of {self.path!r} is not base64") from None


class SkillUpdate(Strict):
    name: Name | None = None
    """If given, the name in the path."""
    body: str = Field(min_length=1, max_length=200_000)
    """The whole SKILL.md."""
    description: str | None = Field(None, max_length=_DESCRIPTION_CHARACTERS)
    """Tells the model when to use the skill. Omitted, that of the front matter, or else the first line."""
    resources: list[SkillFile] | None = Field(None, max_length=1000)
    """All the files beside SKILL.md. Omitted, they stay as they are."""

    def skill(self, name: str) -> Skill:
        if self.name not in (None, name):
            raise Invalid(f"the body names skill {self.name!r}, but the path names {name!r}")
        body = self.body.removeprefix("\ufeff")
        return Skill(name=name, body=body, description=self.description or _description(body))

    def files(self) -> dict[str, bytes | None] | None:
        if self.resources is None:
            return None
        files = {resource_path(one.path): one.data() for one in self.resources}
        if len(files) < len(self.resources):
            raise Invalid("two resources have the same path")
        return files


class NewSkill(SkillUpdate):
    name: Name


def resource_path(path: str) -> str:
    key = paths.key_of(path)
    if paths.within(key, MAIN_FILE):
        raise Invalid(f"{MAIN_FILE} is the skill's `body`, and not one of its resources")
    return key


def _description(body: str) -> str:
    fields = None
    if front := _FRONT_MATTER.match(body, 0, _FRONT_MATTER_CHARACTERS):
        body = body[front.end() :]
        try:
            fields = yaml.load(front[1] or "", yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", None) or "it cannot be read"
            raise Invalid(f"the front matter of {MAIN_FILE} is not YAML ({problem}): quote its values") from None
    given = fields.get("description") if isinstance(fields, dict) else None
    text = given if given and isinstance(given, str) else body.strip().partition("\n")[0].lstrip("#")
    return text.strip()[:_DESCRIPTION_CHARACTERS]
