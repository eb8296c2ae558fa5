"""The `{{…}}` syntax: finding references in text, and putting values in their place."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from workflows.definition.graph import Graph
from workflows.definition.problems import shorten
from workflows.definition.values import Json, to_text

RUN_FIELDS = ("id", "url", "trigger", "workflow", "startedAt")

_TEMPLATE = re.compile(r"\{\{([\w-]+)\.([\w-]+)((?:\.[\w-]+|\[\d{1,9}\])*)\}\}")
_PATH_PART = re.compile(r"\.([\w-]+)|\[(\d+)\]")


@dataclass(frozen=True)
class Reference:
    source: Literal["step", "globals", "manual", "run"]
    name: str
    field: str = ""
    """For a step: output, error, success, param or json."""
    path: tuple[str | int, ...] = ()
    """A param's name, or the way into JSON data."""

    @property
    def is_typed(self) -> bool:
        return self.field == "json" or (self.source == "manual" and bool(self.path))

    def __str__(self) -> str:
        head = f"{self.name}.{self.field}" if self.source == "step" else f"{self.source}.{self.name}"
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "{{" + head + path + "}}"


@dataclass(frozen=True)
class Placeholder:
    """A template's place in a text, and its value."""

    start: int
    end: int
    value: Json

    @property
    def text(self) -> str:
        return to_text(self.value)


def references(text: str, graph: Graph) -> Iterator[tuple[re.Match[str], Reference]]:
    for match in _TEMPLATE.finditer(text):
        if reference := _classify(match, graph):
            yield match, reference


def lookalikes(text: str, graph: Graph) -> Iterator[str]:
    """What looks like a template but stays literal, such as `{{step.timestamp}}`."""
    return (match[0] for match in _TEMPLATE.finditer(text) if not _classify(match, graph))


def has_template(value: Json) -> bool:
    return isinstance(value, str) and _TEMPLATE.search(value) is not None


def _classify(match: re.Match[str], graph: Graph) -> Reference | None:
    head, second, rest = match.groups()
    path = tuple(key or int(index) for key, index in _PATH_PART.findall(rest))
    field = second.lower()
    reads_step = (
        field == "json"
        or (field in ("output", "error", "success") and not path)
        or (field == "param" and len(path) == 1 and isinstance(path[0], str))
    )
    if reads_step and (head not in ("globals", "manual") or graph.knows(head)):
        return Reference("step", head, field, path)
    if head == "manual":
        return Reference("manual", second, path=path)
    if head == "globals" and not path:
        return Reference("globals", second)
    if head == "run" and second in RUN_FIELDS and not path and not graph.knows(head):
        return Reference("run", second)
    return None


def expand(value: Json, graph: Graph, value_of: Callable[[Reference], Json]) -> Json:
    """Replace the templates in every string, at any depth. What is put in is never scanned again."""
    if isinstance(value, dict):
        return {key: expand(item, graph, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, graph, value_of) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    pieces = []
    done = 0
    for match, reference in references(value, graph):
        if reference.is_typed and match.span() == (0, len(value)):
            return value_of(reference)
        pieces += [value[done : match.start()], to_text(value_of(reference))]
        done = match.end()
    return "".join(pieces) + value[done:]


def strings_in(value: Json, place: str) -> Iterator[tuple[str, str]]:
    """Every string that may hold a template, at any depth, with its place."""
    if isinstance(value, str) and "{{" in value:
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings_in(item, shorten(f"{place}.{key}", 300))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings_in(item, f"{place}[{index}]")
