"""Failures whose message is written for the user, each with the HTTP status that it travels as."""

from collections.abc import Iterable, Mapping
from typing import Any


class OrcaError(Exception):
    status = 500
    retry_after: int | None = None

    @staticmethod
    def of(status: int, message: str) -> OrcaError:
        """The error that another component answered with."""
        kind = next((kind for kind in OrcaError.__subclasses__() if kind.status == status), OrcaError)
        return kind(message)


class Invalid(OrcaError):
    status = 400


class Unauthorized(OrcaError):
    status = 401


class Forbidden(OrcaError):
    status = 403


class NotFound(OrcaError):
    status = 404


class Conflict(OrcaError):
    status = 409


class TooLarge(OrcaError):
    status = 413


class Misdirected(OrcaError):
    """This runner did nothing with the request and another may serve it. Clients never see it."""

    status = 421


class Overloaded(OrcaError):
    status = 429
    retry_after = 1


class Unavailable(OrcaError):
    status = 503
    retry_after = 2


def describe_invalid(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line. It never quotes the input, which may be a secret."""
    findings = []
    for error in errors:
        place = ".".join(str(step) for step in error["loc"])
        reason = "unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        findings.append(f"{place}: {reason}" if place else reason)
    return "; ".join(findings[:10])
