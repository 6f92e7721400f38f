"""YAML and JSON files as plain values, read as kubectl reads them and within fixed bounds."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from orca_cli import terminal
from orca_core.errors import Invalid
from orca_core.limits import MIB, mebibytes

FILE_BYTES = 16 * MIB
VALUES = 500_000
DEPTH = 64
_SUFFIXES = (".yaml", ".yml", ".json")
_TAG = "tag:yaml.org,2002:"
_TYPES = ("map", "seq", "str", "null", "bool", "int", "float", "timestamp", "merge", "value")
# What usually lies behind a syntax error, by what is on its line or the one before.
_CAUSES = {
    r"^```": "remove the Markdown fence around it",
    r"(^ *|:)\xa0": "there is a no-break space, as in text copied from a web page: retype it",
    r"^[ \t]*(//|/\*)": "a comment starts with #, and JSON has none",
    r"(- |\[|, )@": "put a value that starts with @ in quotes",
}
# Helm writes a million so, and YAML 1.1 would take it for text.
_EXPONENT = re.compile(r"[0-9]+e\+[0-9]{1,2}")

Place = Sequence[str | int]


class Document(NamedTuple):
    source: str
    value: Any
    node: yaml.Node | None = None

    def where(self, place: Place = ()) -> str:
        """`FILE:LINE`, with the line of as much of the place as exists."""
        node = mark = self.node
        for step in place:
            if isinstance(node, yaml.MappingNode):
                mark, node = next((pair for pair in node.value if pair[0].value == step), (mark, None))
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                mark = node = node.value[step]
        return f"{self.source}:{mark.start_mark.line + 1}" if mark else self.source


def files(paths: Sequence[Path], *, recursive: bool) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        below = sorted(one for one in path.rglob("*") if _is_manifest(one, path)) if recursive else []
        for one in [] if recursive else sorted(path.iterdir()):
            if _is_manifest(one, path):
                below.append(one)
            elif one.is_dir() and any(_is_manifest(inner, path) for inner in one.glob("*")):
                terminal.warn(f"{one} is not read: add --recursive to include it")
        yield from below


def _is_manifest(file: Path, root: Path) -> bool:
    """Hidden files are an editor's or a tool's."""
    hidden = any(part.startswith(".") for part in file.relative_to(root).parts)
    return file.suffix.lower() in _SUFFIXES and not hidden and not file.is_dir()


def text_of(path: Path, limit: int = FILE_BYTES) -> str:
    """`-` is standard input."""
    try:
        with open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise Invalid(f"{name_of(path)} is over the limit of {mebibytes(limit)}")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Invalid(f"{name_of(path)}: {error.strerror}") from None
    except UnicodeError as error:
        raise Invalid(f"{name_of(path)} is not UTF-8 text ({error}): save it as UTF-8") from None


def name_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read(path: Path) -> list[Document]:
    source, text = name_of(path), text_of(path)
    is_json = path.suffix.lower() == ".json"
    if is_json or text.lstrip().startswith(("{", "[")):
        try:
            return list(_json_documents(source, text))
        except json.JSONDecodeError as error:
            # Otherwise it may be YAML in flow style.
            if is_json:
                cause = _cause(text, error.lineno) or error.msg
                raise Invalid(f"{source}:{error.lineno}: malformed JSON: {cause}") from None
        except RecursionError, ValueError:
            raise Invalid(f"{source}: the JSON is nested too deeply, or has a number that is too long") from None
    return parse_yaml(source, text)


def _json_documents(source: str, text: str) -> Iterator[Document]:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise Invalid(f"{source}: the key {key!r} appears twice in one object: keep one")
            found[key] = value
        return _as_stored(found)

    decoder, position = json.JSONDecoder(object_pairs_hook=mapping), 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        value, position = decoder.raw_decode(text, position)
        yield Document(source, value)


def _as_stored(mapping: dict[str, Any]) -> dict[str, Any]:
    """To Kubernetes, a field that is null is not there, and 900.0 is a whole number."""
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in mapping.items()
        if value is not None
    }


def parse_yaml(source: str, text: str) -> list[Document]:
    try:
        _check_shape(source, text)
        values = _Values(source)
        documents = [Document(source, values.of(node), node) for node in yaml.compose_all(text, yaml.CSafeLoader)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        began = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        cause = "indent with spaces, not tabs" if re.search(r"(?m)^ *\t", _near(text, line)) else _cause(text, line)
        raise Invalid(f"{source}:{line}: malformed YAML: {cause or f'{error.problem}{began}'}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Invalid(f"{source}:{line}: malformed YAML: {error.reason}") from None
    return [document for document in documents if document.value is not None]


def _near(text: str, line: int) -> str:
    return "\n".join(text.split("\n")[max(line - 2, 0) : line])


def _cause(text: str, line: int) -> str | None:
    near = _near(text, line)
    return next((cause for sign, cause in _CAUSES.items() if re.search(sign, near, re.MULTILINE)), None)


def _check_shape(source: str, text: str) -> None:
    """Before the tree is built, which libyaml does by recursion."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEPTH:
            raise Invalid(f"{source}: it is nested more than {DEPTH} levels deep")
        if count > VALUES:
            raise Invalid(f"{source}: it has more than {VALUES:,} values: split it")


class _Values:
    """PyYAML's own constructor lets a repeated key win silently, and expands aliases without bound."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._scalars = yaml.constructor.SafeConstructor()
        self._values = self._characters = 0

    def of(self, node: yaml.Node, depth: int = 0) -> Any:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > VALUES or self._characters > FILE_BYTES or depth > DEPTH:
            bounds = f"{VALUES:,} values, {mebibytes(FILE_BYTES)} or {DEPTH} levels"
            raise Invalid(f"{self._source}: its aliases expand to more than {bounds}")
        if node.tag.removeprefix(_TAG) not in _TYPES:
            raise self._wrong(node, f"unknown tag {node.tag}: quote a value that starts with '!'")
        if isinstance(node, yaml.SequenceNode):
            return [self.of(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        return self._mapping(node, depth)

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        if not node.style and _EXPONENT.fullmatch(node.value):
            return float(node.value)
        # To Kubernetes, dates and base-60 numbers such as 12:30 are text.
        if node.tag.removeprefix(_TAG) not in ("null", "bool", "int", "float") or ":" in node.value:
            return node.value
        try:
            return self._scalars.yaml_constructors[node.tag](self._scalars, node)
        except ValueError, LookupError:
            raise self._wrong(node, f"the value is no {node.tag.removeprefix(_TAG)}: quote it if it is text") from None

    def _mapping(self, node: yaml.Node, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key, below in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._wrong(key, "a key must be plain text: is this a template that was not rendered?")
            if key.value in lines:
                first = f"first on line {lines[key.value]}"
                raise self._wrong(key, f"the key {key.value!r} appears twice, {first}: keep one, or add a `---` line")
            lines[key.value], value = key.start_mark.line + 1, self.of(below, depth + 1)
            self._characters += len(key.value)
            if key.tag != f"{_TAG}merge":
                own[key.value] = value
                continue
            for defaults in value if isinstance(value, list) else [value]:
                if not isinstance(defaults, dict):
                    raise self._wrong(key, "`<<` takes a mapping, or a list of them")
                merged |= {name: one for name, one in defaults.items() if name not in merged}
        return _as_stored(merged | own)

    def _wrong(self, node: yaml.Node, problem: str) -> Invalid:
        return Invalid(f"{self._source}:{node.start_mark.line + 1}: {problem}")
