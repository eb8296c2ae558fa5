"""What differs between two definitions, field by field and line by line, in bounded time and size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from workflows.definition.values import Json, compact, indented, to_text

MOST_LINES = 5000
MOST_LINES_PER_FIELD = 1000
_MOST_COMPARISONS = 1_000_000
_LONGEST_LINE = 500
_CONTEXT_LINES = 3
_LAYOUT_KEYS = frozenset(
    {"position", "positionAbsolute", "width", "height", "measured", "style", "zIndex", "selected", "dragging"}
    | {"sourceHandle", "targetHandle", "viewport"}
)

Kind = Literal["added", "removed", "changed"]
Mark = Literal["added", "removed", "same", "gap"]
_Fields = Mapping[tuple[str, ...], Json]


@dataclass(frozen=True)
class Line:
    mark: Mark
    text: str
    """For a gap, what was left out."""
    old_number: int | None = None
    new_number: int | None = None


@dataclass(frozen=True)
class FieldChange:
    path: str
    lines: list[Line]

    @property
    def is_numbered(self) -> bool:
        """Line numbers only help in a text of several lines."""
        return any(max(line.old_number or 0, line.new_number or 0) > 1 for line in self.lines)


@dataclass(frozen=True)
class ItemChange:
    """Of a node or an edge."""

    kind: Kind
    id: str
    label: str
    fields: list[FieldChange]


@dataclass
class Diff:
    fields: list[FieldChange] = field(default_factory=list)
    nodes: list[ItemChange] = field(default_factory=list)
    edges: list[ItemChange] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    """The labels of the nodes and edges that only look different on the canvas."""
    is_cut: bool = False

    def __bool__(self) -> bool:
        return bool(self.fields or self.nodes or self.edges or self.moved)


def compare(old: Mapping[str, Json], new: Mapping[str, Json]) -> Diff:
    """Each has a sound structure. Keys beside `nodes` and `edges`, such as a name, are compared too."""
    comparison = _Comparison()
    diff = comparison.diff
    diff.fields = comparison.fields(_own_fields(old), _own_fields(new))
    labels = {id: _label(node) for side in (old, new) for id, node in _by_id(side, "nodes").items()}
    diff.nodes = comparison.items(_by_id(old, "nodes"), _by_id(new, "nodes"), labels)
    old_edges, new_edges = _by_id(old, "edges"), _by_id(new, "edges")
    arrows = {
        id: f"{labels[edge['source']]} → {labels[edge['target']]}"
        for id, edge in (old_edges | new_edges).items()
    }
    diff.edges = comparison.items(old_edges, new_edges, arrows)
    return diff


class _Comparison:
    """The allowances are for the whole diff, since many middling scripts cost as much as a huge one."""

    def __init__(self) -> None:
        self.diff = Diff()
        self._lines_left = MOST_LINES
        self._comparisons_left = _MOST_COMPARISONS

    def items(
        self, old: Mapping[str, Json], new: Mapping[str, Json], labels: Mapping[str, str]
    ) -> list[ItemChange]:
        changes = []
        for id in {**new, **old}:
            before, after = old.get(id, {}), new.get(id, {})
            kind: Kind = "added" if not before else "removed" if not after else "changed"
            # The heading of an edge that came or went names its ends already.
            implied = {"id"} if kind == "changed" else {"id", "source", "target"}
            old_fields, new_fields = _content(before, implied), _content(after, implied)
            if kind == "changed" and not any(_differing(old_fields, new_fields)):
                if any(before.get(key) != after.get(key) for key in _LAYOUT_KEYS):
                    self.diff.moved.append(labels[id])
            elif self._has_room():
                self._lines_left -= 1
                changes.append(ItemChange(kind, id, labels[id], self.fields(old_fields, new_fields)))
        return changes

    def fields(self, old: _Fields, new: _Fields) -> list[FieldChange]:
        changes = []
        for path in _differing(old, new):
            if not self._has_room():
                break
            name = ".".join(path).removeprefix("data.")
            changes.append(FieldChange(name, self._lines(*_as_texts(old, new, path))))
        return changes

    def _has_room(self) -> bool:
        self.diff.is_cut |= self._lines_left <= 0
        return self._lines_left > 0

    def _lines(self, old_text: str | None, new_text: str | None) -> list[Line]:
        (old_numbers, old), (new_numbers, new) = _split(old_text), _split(new_text)
        lines: list[Line] = []
        at_old = at_new = 0
        for same_old, same_new, length in [*self._matches(old, new), (len(old), len(new), 0)]:
            for index in range(at_old, same_old)[: MOST_LINES_PER_FIELD // 2]:
                lines.append(Line("removed", old[index], old_numbers[index]))
            lines += self._cut(same_old - at_old, "removed")
            for index in range(at_new, same_new)[: MOST_LINES_PER_FIELD // 2]:
                lines.append(Line("added", new[index], None, new_numbers[index]))
            lines += self._cut(same_new - at_new, "added")
            at_old, at_new = same_old + length, same_new + length
            is_last = (at_old, at_new) == (len(old), len(new))
            for offset in _context(length, after_change=bool(lines), before_change=not is_last):
                if isinstance(offset, Line):
                    lines.append(offset)
                else:
                    numbers = old_numbers[same_old + offset], new_numbers[same_new + offset]
                    lines.append(Line("same", old[same_old + offset], *numbers))
            if len(lines) > MOST_LINES_PER_FIELD and not is_last:
                self.diff.is_cut = True
                lines.append(Line("gap", "further changes are not shown"))
                break
        self._lines_left -= len(lines)
        return lines

    def _cut(self, count: int, what: str) -> list[Line]:
        if (left_out := count - MOST_LINES_PER_FIELD // 2) <= 0:
            return []
        self.diff.is_cut = True
        return [Line("gap", f"{left_out:,} more {what}")]

    def _matches(self, old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int]]:
        """The stretches that both have: where each begins in old and in new, and its length."""
        head = _shared_length(old, new, 0, 0)
        tail = _shared_length(old[head:][::-1], new[head:][::-1], 0, 0)
        middle = self._shortest_edit(old[head : len(old) - tail], new[head : len(new) - tail])
        found = [
            (0, 0, head),
            *((head + x, head + y, length) for x, y, length in middle),
            (len(old) - tail, len(new) - tail, tail),
        ]
        return [match for match in found if match[2]]

    def _shortest_edit(self, old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int]]:
        """Myers' algorithm, since difflib cannot be stopped. Past the allowance, all counts as replaced."""
        # For each diagonal x - y: the furthest x, and the stretches on the way there as a linked list.
        reach: dict[int, tuple[int, Json]] = {1: (0, None)}
        for edits in range(len(old) + len(new) + 1) if old and new else ():
            for diagonal in range(-edits, edits + 1, 2):
                if self._comparisons_left <= 0:
                    return []
                x, trail = reach.get(diagonal + 1, (-1, None))
                if (beside := reach.get(diagonal - 1)) and beside[0] >= x:
                    x, trail = beside[0] + 1, beside[1]
                if length := _shared_length(old, new, x, x - diagonal):
                    trail, x = ((x, x - diagonal, length), trail), x + length
                self._comparisons_left -= length + 1
                reach[diagonal] = x, trail
                if x >= len(old) and x - diagonal >= len(new):
                    return _unlinked(trail)
        return []


def _unlinked(trail: Json) -> list[tuple[int, int, int]]:
    stretches = []
    while trail:
        stretch, trail = trail
        stretches.append(stretch)
    return stretches[::-1]


def _shared_length(old: Sequence[str], new: Sequence[str], x: int, y: int) -> int:
    length, most = 0, min(len(old) - x, len(new) - y)
    while length < most and old[x + length] == new[y + length]:
        length += 1
    return length


def _context(length: int, *, after_change: bool, before_change: bool) -> list[int | Line]:
    """The offsets of the lines to show of an unchanged stretch, with a gap for the others."""
    first, last = _CONTEXT_LINES * after_change, _CONTEXT_LINES * before_change
    if (hidden := length - first - last) < 2:
        return list(range(length))
    return [*range(first), Line("gap", f"{hidden:,} unchanged lines"), *range(length - last, length)]


def _split(text: str | None) -> tuple[list[int], list[str]]:
    """Line numbers and lines. A very long line comes in pieces, so that a change at its end shows too."""
    numbers, pieces = [], []
    for number, line in enumerate(() if text is None else text.split("\n"), start=1):
        for start in range(0, len(line) or 1, _LONGEST_LINE):
            numbers.append(number)
            pieces.append(line[start : start + _LONGEST_LINE])
    return numbers, pieces


def _as_texts(old: _Fields, new: _Fields, path: tuple[str, ...]) -> tuple[str | None, str | None]:
    """None for an absent field. Two values that differ never look the same."""
    before, after = (_as_text(side[path]) if path in side else None for side in (old, new))
    if before is None or after is None:
        return before, after
    if before == after:
        return indented(old[path]), indented(new[path])
    if ("\r" in before) != ("\r" in after):
        return before.replace("\r", "␍"), after.replace("\r", "␍")
    return before, after


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else indented(value)


def _differing(old: _Fields, new: _Fields) -> Iterator[tuple[str, ...]]:
    for path in {**new, **old}:
        # As JSON, because Python holds 1 and true to be equal.
        if path not in old or path not in new or compact(old[path]) != compact(new[path]):
            yield path


def _by_id(definition: Mapping[str, Json], key: str) -> dict[str, Json]:
    return {item["id"]: item for item in definition.get(key) or ()}


def _label(node: Json) -> str:
    return to_text(node["data"].get("label") or node["id"])[:_LONGEST_LINE]


def _own_fields(definition: Mapping[str, Json]) -> _Fields:
    return _content(definition, {"nodes", "edges"})


def _content(item: Mapping[str, Json], without: set[str]) -> _Fields:
    kept = {key: value for key, value in item.items() if key not in without and key not in _LAYOUT_KEYS}
    return dict(_leaves(kept, ()))


def _leaves(value: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    if not isinstance(value, dict):
        yield path, value
    elif not value and len(path) > 2:
        # An empty `data` or `config` says no more than an absent one. Deeper down, it is a value.
        yield path, value
    else:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
