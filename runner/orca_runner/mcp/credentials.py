"""An external server's headers: filling in variables and secrets, and keeping them out of what comes back."""

import base64
import json
import os
import re
from typing import Any
from urllib.parse import quote

from yarl import URL

from orca_core import placement
from orca_core.catalog import Address
from orca_core.errors import Forbidden, Invalid
from orca_core.profiles import SECRET_PREFIX
from orca_core.store import secrets
from orca_runner import guard
lazy from orca_runner.runner import Runner

_REFERENCE = re.compile(rf"\$\{{(?P<variable>[^}}]{{0,200}})\}}|{SECRET_PREFIX}(?P<secret>[A-Za-z0-9._-]*)")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[\t -~]*")
# With Host, a variable granted for one site could be sent to another behind the same address.
_OURS = re.compile(r"host|connection|content-(length|type)|transfer-encoding|upgrade|proxy-.*", re.IGNORECASE)
_SENSITIVE = re.compile(r"auth|cookie|key|password|secret|token", re.IGNORECASE)
_SCHEME = re.compile(r"^(basic|bearer|token) +", re.IGNORECASE)
_HIDDEN = "[redacted]"
_VALUE_CHARACTERS = 16_384
_SHORT = 8
_REMEMBERED = 256


class Redactor:
    """Hides the values that it has been told of: as they are, and as JSON, URLs and base64 spell them."""

    def __init__(self) -> None:
        self._values: dict[str, set[str]] = {}
        self._spellings: list[str] = []

    def add(self, value: str) -> None:
        # Of `Bearer TOKEN`, a server may quote the token alone.
        for one in filter(None, (value, _SCHEME.sub("", value))):
            if one not in self._values:
                escaped, packed = json.dumps(one)[1:-1], base64.b64encode(one.encode()).decode().rstrip("=")
                self._values[one] = {one, escaped, escaped.replace("/", "\\/"), quote(one, safe=""), packed}
                if len(self._values) > _REMEMBERED:
                    del self._values[next(iter(self._values))]
                self._spellings = sorted(set[str]().union(*self._values.values()), key=len, reverse=True)

    def __call__[T](self, value: T) -> T:
        clean: T = self._clean(value)
        return clean

    def _clean(self, value: Any) -> Any:
        match value:
            case dict():
                return {self._clean(name): self._clean(member) for name, member in value.items()}
            case list():
                return [self._clean(member) for member in value]
            case str():
                for spelling in self._spellings:
                    value = _without(spelling, value) if spelling in value else value
            case int() if str(value) in self._values:
                return _HIDDEN
        return value


def _without(spelling: str, text: str) -> str:
    """A short value, such as an account's number, also occurs by chance inside words that must not be changed."""
    if len(spelling) < _SHORT:
        return re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", _HIDDEN, text)
    return text.replace(spelling, _HIDDEN)


async def resolve(runner: Runner, tenant: str, address: Address, redactor: Redactor) -> dict[str, str]:
    """The headers to send now. A value that is filled in is not searched for further references."""
    headers = {}
    for name, template in (address.headers or {}).items():
        if not _HEADER_NAME.fullmatch(name) or _OURS.fullmatch(name):
            raise Invalid(f"{name[:100]!r} is not a header that can be set")
        if len(template) > _VALUE_CHARACTERS:
            raise Invalid(f"the value of header {name} is over the limit of {_VALUE_CHARACTERS} characters")
        values: dict[str, str] = {}
        for reference in _REFERENCE.finditer(template):
            if reference["secret"] is None:
                value = _variable(runner, tenant, URL(address.url), reference["variable"])
            else:
                value = await runner.store.peek(secrets.reveal, runner.cipher, tenant, reference["secret"])
            # A secret made from a file usually ends in a newline.
            values[reference[0]] = value.strip()
        headers[name] = _filled(template, values).strip()
        if not _HEADER_VALUE.fullmatch(headers[name]):
            raise Invalid(f"the value of header {name} has a line break or a character outside ASCII")
        for value in values.values() or ([headers[name]] if _SENSITIVE.search(name) else []):
            redactor.add(value)
    return headers


def _filled(template: str, values: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda reference: values[reference[0]], template)


def _variable(runner: Runner, tenant: str, target: URL, name: str) -> str:
    grants = (grant for grant in runner.policy.variables if grant.name == name)
    if not any(guard.is_among(target, grant.hosts) and placement.matches(tenant, grant.tenants) for grant in grants):
        raise Forbidden(
            f"${{{name}}} is not granted to tenant {tenant} for host {target.host}: add it to the Runner's variables"
        )
    if not os.environ.get(name):
        raise Invalid(f"${{{name}}} is not set in the runner's environment")
    return os.environ[name]
