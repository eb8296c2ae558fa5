"""The `{{…}}` syntax: finding templates in text, and putting values in their place."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from workflows.definition.graph import Graph
from workflows.definition.problems import shorten
from workflows.definition.values import MISSING, Json, parse_prefix, to_text

RUN_FIELDS = ("id", "url", "trigger", "workflow", "startedAt")
STEP_FIELDS = ("output", "error", "success", "param", "json", "items")

Path = tuple[str | int, ...]

_SOURCES = ("manual", "globals", "run")
_KEY = re.compile(r"[\w-]+")
# A name and a dot or bracket make the shape of a template. `{{0}}`, `{{0.5}}` and `{{.Name}}` lack it.
_OPENING = re.compile(
    r"""\{\{[ \t]*(?:(?P<braces>'\{\{'|"\{\{")[ \t]*\}\}|(?!\d+\.\d)(?P<head>[\w-]+)(?=[.\[]|[ \t]*\}\}))"""
)
_PATH_PART = re.compile(r"""\.([\w-]+)|\[(?:(\d{1,9})|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\]""")
_DEFAULT = re.compile(r"[ \t]*\?\?[ \t]*")
_CLOSING = re.compile(r"[ \t]*(\|[ \t]*raw[ \t]*)?\}\}")
_REST_OF_SHAPE = re.compile(r"(?:(?!\{\{)[^\n]){0,300}?\}\}")


@dataclass(frozen=True)
class Reference:
    source: Literal["step", "globals", "manual", "run"]
    name: str
    field: str = ""
    """For a step: one of STEP_FIELDS."""
    path: Path = ()
    """The way into the value. For a param it begins with the param's name."""

    def __str__(self) -> str:
        head = f"{self.name}.{self.field}" if self.source == "step" else f"{self.source}.{self.name}"
        if self.source != "step" and not _KEY.fullmatch(self.name):
            head = self.source + path_text((self.name,))
        return "{{" + head + path_text(self.path) + "}}"


@dataclass(frozen=True)
class Template:
    """What stands between double braces. It has a `reference`, or a `problem`, or is `{{'{{'}}`."""

    start: int
    end: int
    written: str
    reference: Reference | None = None
    default: Json = MISSING
    is_raw: bool = False
    problem: str = ""


@dataclass(frozen=True)
class Placeholder:
    """A template's place in a text, and its value."""

    start: int
    end: int
    value: Json
    is_raw: bool = False
    """It is not to be escaped."""
    written: str = ""

    @property
    def text(self) -> str:
        return to_text(self.value)


class TemplateError(ValueError):
    pass


Escaper = Callable[[Sequence[str | Placeholder]], str]
"""Joins a text's written pieces and its values, each escaped for its place. Raises TemplateError."""


def read_path(text: str, start: int = 0) -> tuple[Path, int]:
    """The parts such as `.key`, `[0]` and `['any key']` that begin at `start`, and where they end."""
    path: list[str | int] = []
    while part := _PATH_PART.match(text, start):
        key, index, *quoted = part.groups()
        in_quotes = next((re.sub(r"""\\(['"\\])""", r"\1", each) for each in quoted if each is not None), "")
        path.append(int(index) if index else key or in_quotes)
        start = part.end()
    return tuple(path), start


def path_text(path: Path) -> str:
    """The opposite of `read_path`."""

    def written(part: str | int) -> str:
        if isinstance(part, int):
            return f"[{part}]"
        return f".{part}" if _KEY.fullmatch(part) else "['" + re.sub(r"(['\\])", r"\\\1", part) + "']"

    return "".join(map(written, path))


def scan(text: str, graph: Graph) -> Iterator[Template]:
    """Everything in the text that has the shape of a template, in order."""
    done = 0
    while opening := _OPENING.search(text, done):
        template = _read(text, opening, graph)
        done = template.end if template else opening.end()
        if template:
            yield template


def references(text: str, graph: Graph) -> Iterator[tuple[Template, Reference]]:
    return ((each, each.reference) for each in scan(text, graph) if each.reference)


def name_spans(text: str, template: Template) -> list[tuple[int, int]]:
    """Where the head of a template's reference stands in the text, and each part behind it."""
    opening = _OPENING.match(text, template.start)
    spans = [opening.span("head")] if opening else []
    while spans and (part := _PATH_PART.match(text, spans[-1][1])):
        spans.append(part.span())
    return spans


def has_template(value: Json) -> bool:
    return isinstance(value, str) and "{{" in value and any(references(value, _NO_STEPS))


_NO_STEPS = Graph((), ())


def _read(text: str, opening: re.Match[str], graph: Graph) -> Template | None:
    start, head = opening.start(), opening["head"]
    if opening["braces"]:
        return Template(start, opening.end(), opening[0])
    path, end = read_path(text, opening.end())
    default: Json = MISSING
    problem = "it cannot be read; write a key with special characters as ['key']"
    if question_marks := _DEFAULT.match(text, end):
        try:
            default, end = parse_prefix(text, question_marks.end())
        except (ValueError, RecursionError):
            problem = 'after ?? must stand one JSON value, such as "none" or 0'
    if closing := _CLOSING.match(text, end):
        if not (path or head in _SOURCES or graph.knows(head)):
            return None  # A bare word is some other language's placeholder.
        found = _classify(head, path, graph)
        written = text[start : closing.end()]
        if isinstance(found, str):
            return Template(start, closing.end(), written, problem=found)
        return Template(start, closing.end(), written, found, default, bool(closing[1]))
    if rest := _REST_OF_SHAPE.match(text, opening.end()):
        return Template(start, rest.end(), text[start : rest.end()], problem=problem)
    return None


def _classify(head: str, path: Path, graph: Graph) -> Reference | str:
    """The reference, or why it is none."""
    second, rest = (path[0], path[1:]) if path else ("", ())
    if not isinstance(second, str) or not second:
        return f"a name must follow, as in {head}.{'NAME' if head in _SOURCES else 'output'}"
    field = second.lower()
    reads_step = (
        field in ("json", "items")
        or (field in ("output", "error", "success") and not rest)
        or (field == "param" and bool(rest) and isinstance(rest[0], str))
    )
    if reads_step and (head not in ("globals", "manual") or graph.knows(head)):
        return Reference("step", head, field, rest)
    if head == "manual":
        return Reference("manual", second, path=rest)
    if head == "globals":
        return Reference("globals", second, path=rest)
    if head == "run" and not graph.knows(head):
        is_known = second in RUN_FIELDS and not rest
        return Reference("run", second) if is_known else f"a run has only {', '.join(RUN_FIELDS)}"
    return "a step has only output, error, success, param.NAME, json and items"


def pieces(text: str, placeholders: Sequence[Placeholder]) -> list[str | Placeholder]:
    """The text cut at its placeholders. No piece of text is empty."""
    cut: list[str | Placeholder] = []
    done = 0
    for placeholder in placeholders:
        cut += [text[done : placeholder.start], placeholder]
        done = placeholder.end
    return [piece for piece in (*cut, text[done:]) if piece != ""]


def joined(cut: Sequence[str | Placeholder]) -> str:
    """The Escaper for plain text."""
    return "".join(piece if isinstance(piece, str) else piece.text for piece in cut)


def strings_in(value: Json, place: str) -> Iterator[tuple[str, str]]:
    """Every string that may hold a template, at any depth, with its place."""
    if isinstance(value, str) and "{{" in value:
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings_in(key, place)
            yield from strings_in(item, shorten(f"{place}.{key}", 300))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings_in(item, f"{place}[{index}]")
