"""What the `Pick` and secret hints of a config model say about a config, which may be invalid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from workflows.definition.hints import Pick, When, Widget
from workflows.definition.values import Json, to_text

Path = tuple[str | int, ...]
Pattern = tuple[str, ...]

EACH = "*"
SECRET = "secret"


class IdKind(NamedTuple):
    position: int
    noun: str


KINDS_BY_ID = {"workflow": IdKind(1000, "workflow")}
"""The kinds that definitions name by id. The registry of resources adds its own."""


@dataclass(frozen=True)
class _Condition:
    """A `When` hint, with the place of the object whose key it asks about."""

    depth: int
    when: When
    default: Any

    def holds(self, config: Json, path: Path) -> bool:
        given = to_text(value_at(config, path[: self.depth]).get(self.when.key)).strip()
        actual = given or str(self.default)
        return actual.lower() in (str(value).lower() for value in self.when.values)


@dataclass(frozen=True)
class HintedField:
    pattern: Pattern
    kind: str
    conditions: tuple[_Condition, ...] = ()

    def values_in(self, root: Json, at: Path = ()) -> Iterator[tuple[Path, Json]]:
        """Each item of a list names something by itself."""
        for path, value in matches(root, self.pattern, at):
            if isinstance(value, list) and self.kind != SECRET:
                yield from (((*path, index), item) for index, item in enumerate(value))
            else:
                yield path, value


def picked_in(model: type[BaseModel], config: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    """The kind and text of all that it names, except in fields that a `When` hint puts out of use."""
    for field in hinted_fields(model):
        for path, value in field.values_in(config) if field.kind != SECRET else ():
            is_used = all(condition.holds(config, path) for condition in field.conditions)
            if is_used and (text := to_text(value).strip()):
                yield field.kind, text


@cache
def hinted_fields(model: type[BaseModel]) -> list[HintedField]:
    """At any depth, but not in a lookup, which is read as a node of its own."""
    return [field for field in _hinted(model, (), (), ()) if field.pattern[:2] != ("once", "lookup")]


def matches(value: Json, pattern: Pattern, at: Path) -> Iterator[tuple[Path, Json]]:
    if not pattern:
        yield at, value
    elif pattern[0] == EACH and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from matches(item, pattern[1:], (*at, key))
    elif isinstance(value, dict) and pattern[0] in value:
        yield from matches(value[pattern[0]], pattern[1:], (*at, pattern[0]))


def value_at(root: Json, path: Path) -> Json:
    for part in path:
        root = root[part]
    return root


def _hinted(
    annotation: Any, at: Pattern, within: tuple[type, ...], conditions: tuple[_Condition, ...]
) -> Iterator[HintedField]:
    origin = get_origin(annotation)
    if isinstance(annotation, Pick):
        # A hint on a list's items counts for the list.
        yield HintedField(at[:-1] if at[-1] == EACH else at, annotation.kind, conditions)
    elif isinstance(annotation, Widget) and annotation.name == SECRET:
        yield HintedField(at, SECRET)
    elif origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {info.alias or name: info for name, info in annotation.model_fields.items()}
        for key, info in fields.items() if annotation not in within else ():
            whens = (each for each in info.metadata if isinstance(each, When) and each.key in fields)
            own = (_Condition(len(at), when, fields[when.key].default) for when in whens)
            inner = ((*at, key), (*within, annotation), (*conditions, *own))
            for part in (info.annotation, *info.metadata):
                yield from _hinted(part, *inner)
    else:
        is_container = origin is not Annotated and isinstance(origin, type) and hasattr(origin, "__iter__")
        for argument in get_args(annotation):
            yield from _hinted(argument, (*at, EACH) if is_container else at, within, conditions)
