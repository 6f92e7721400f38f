"""Pydantic's findings in a manifest, each with the field's path and, for a typo, the nearest valid name."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from orca_cli.documents import Place

# Of one document. A hint takes time to find, and nobody reads more than these.
_FINDINGS = 50


def nearest(word: object, names: Iterable[str]) -> str | None:
    plain = {_plain(name): name for name in names}
    found = get_close_matches(_plain(str(word)[:100]), plain, 1)
    return plain[found[0]] if found else None


def _plain(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()


def dotted(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def explain(error: ValidationError, model: type[BaseModel], value: Any) -> Iterator[tuple[Place, str]]:
    """It never quotes a value, which may be a secret."""
    told = set()
    for finding in error.errors(include_url=False)[:_FINDINGS]:
        place, kind = _within(value, finding["loc"], missing=finding["type"] == "missing"), finding["type"]
        if place in told:
            continue
        told.add(place)
        if kind == "extra_forbidden":
            yield place, f"unknown field{_hint(model, place)}"
        elif kind == "missing":
            yield place, "this field is required"
        elif kind == "literal_error":
            near = nearest(finding["input"], re.findall(r"'(.*?)'", expected := finding["ctx"]["expected"]))
            yield place, f"must be {expected}" + (f": did you mean {near!r}?" if near else "")
        elif kind == "string_type" and not isinstance(finding["input"], dict | list):
            yield place, "must be text: put it in quotes"
        elif kind in ("int_type", "bool_type") and isinstance(finding["input"], str):
            yield place, f"must be {'a whole number' if kind == 'int_type' else 'true or false'}, with no quotes"
        else:
            yield place, finding["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _within(value: Any, location: Place, *, missing: bool) -> tuple[str | int, ...]:
    """Pydantic's location, without the steps that name a union's member and no field."""
    for length, step in enumerate(location):
        try:
            value = value[step]
        except LookupError, TypeError:
            return tuple(location[: length + missing])
    return tuple(location)


def _hint(model: type[BaseModel], place: Place) -> str:
    *parent, word = (step for step in place if isinstance(step, str))
    paths = list(_paths(model))
    beside = [path[-1] for path in paths if list(path[:-1]) == parent]
    elsewhere = [path for path in paths if _plain(path[-1]) == _plain(word)]
    if elsewhere and not any(list(path[:-1]) == parent for path in elsewhere):
        return f": did you mean {dotted(min(elsewhere, key=len))}? Check the indentation"
    near = nearest(word, beside)
    return f": did you mean {near!r}?" if near else f": the fields here are {', '.join(beside)}"


def _paths(annotation: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (field.alias or name,)
            yield from ((field.alias or name, *below) for below in _paths(field.annotation))
    for argument in get_args(annotation):
        yield from _paths(argument)
