"""Follows a parsed JSONPath through a document, by Json.NET's rules where they differ from RFC 9535."""

import operator
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import product

from jsonpath import JSONPath, JSONPathMatch
from jsonpath.filter import RelativeFilterQuery, RootFilterQuery
from jsonpath.match import NodeList
from jsonpath.segments import JSONPathRecursiveDescentSegment, JSONPathSegment
from jsonpath.selectors import Filter, FilterContext, NameSelector, WildcardSelector

from executions.connectors.queries.errors import QueryError
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?\s*")


class EveryMember(WildcardSelector):
    """`.*`, which reads only objects, while `[*]` reads only arrays."""


class FromCurrent(RelativeFilterQuery):
    def evaluate(self, context: FilterContext) -> object:
        return NodeList(_follow(self.path, context.current, context.root))


class FromRoot(RootFilterQuery):
    def evaluate(self, context: FilterContext) -> object:
        return NodeList(_follow(self.path, context.root, context.root))


class _Match(JSONPathMatch):
    """Without the path, parent and children that make up most of the library's time and memory."""

    __slots__ = ()

    def __init__(self, value: Json, root: Json) -> None:
        self.obj = value
        self.root = root
        self._filter_context = {}

    def add_child(self, *children: JSONPathMatch) -> None:
        return

    def new_child(self, obj: object, key: int | str) -> JSONPathMatch:
        return _Match(obj, self.root)


def find(path: JSONPath, document: Json) -> Iterator[Json]:
    return (match.obj for match in _follow(path, document, document))


def compare(left: object, comparison: str, right: object) -> bool:
    """One pair that holds is enough, so a missing value satisfies nothing, not even `!=`."""
    sides = [side.values() if isinstance(side, NodeList) else [side] for side in (left, right)]
    return any(_holds(first, comparison, second) for first, second in product(*sides))


def _follow(path: JSONPath, start: Json, root: Json) -> Iterable[JSONPathMatch]:
    matches: Iterable[JSONPathMatch] = [_Match(start, root)]
    for segment in path.segments:
        matches = _select(segment, matches)
    return matches


def _select(segment: JSONPathSegment, matches: Iterable[JSONPathMatch]) -> Iterator[JSONPathMatch]:
    first = segment.selectors[0]
    is_scan = isinstance(segment, JSONPathRecursiveDescentSegment)
    for match in matches:
        if is_scan and isinstance(first, NameSelector):
            names = [selector.name for selector in segment.selectors if isinstance(selector, NameSelector)]
            yield from (_Match(value, match.root) for key, value in _scan(match.obj) if key in names)
        elif is_scan and isinstance(first, EveryMember):
            yield from (_Match(value, match.root) for _, value in _scan(match.obj))
        elif is_scan and isinstance(first, Filter):
            yield from first.resolve(_Match([value for _, value in _scan(match.obj)], match.root))
        elif isinstance(match.obj, dict if isinstance(first, NameSelector | EveryMember) else list):
            for selector in segment.selectors:
                yield from selector.resolve(match)


def _scan(start: Json) -> Iterator[tuple[str | None, Json]]:
    """The value itself and all that it holds, in document order. RFC 9535 lists siblings first."""
    pending: list[tuple[str | None, Json]] = [(None, start)]
    while pending:
        key, value = pending.pop()
        yield key, value
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += ((None, item) for item in reversed(value))


def _holds(left: Json, comparison: str, right: Json) -> bool:
    if isinstance(left, dict | list) or isinstance(right, dict | list):
        return comparison == "!="
    if comparison == "=~":
        return isinstance(left, str) and right.search(left, concurrent=True) is not None
    if comparison not in _ORDERINGS:
        is_equal = left == right and isinstance(left, bool) == isinstance(right, bool)
        return is_equal == (comparison == "==")
    if left in (None, "") or right in (None, ""):
        return False
    if isinstance(left, str) and isinstance(right, str):
        return bool(_ORDERINGS[comparison](left, right))
    if not (_is_a_number(left) and _is_a_number(right)):
        shown = (shorten(compact(side)) for side in (left, right))
        raise QueryError(
            f"The filter cannot order {' and '.join(shown)}: they are not two numbers or two texts."
        )
    return bool(_ORDERINGS[comparison](Decimal(left), Decimal(right)))


def _is_a_number(value: Json) -> bool:
    """Unlike equality, ordering converts: "10" is more than 9."""
    return bool(_NUMBER.fullmatch(value)) if isinstance(value, str) else not isinstance(value, bool)
