"""Reads conditions. `evaluation` says whether they hold."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from workflows.definition.graph import Edge, Graph
from workflows.definition.operators import BINARY, UNARY, only_looks_like_a_number
from workflows.definition.patterns import PatternError, compile_pattern
from workflows.definition.problems import shorten
from workflows.definition.templates import STEP_FIELDS, Path, Reference, read_path
from workflows.definition.values import Json, to_text

MOST_DEPTH = 20
MOST_PARTS = 200


class InvalidCondition(ValueError):
    """A condition that cannot be read or evaluated."""

    def __init__(self, place: str, message: str) -> None:
        super().__init__(f"{place}: {message}")
        self.place = place
        self.message = message


@dataclass(frozen=True)
class DottedName(Reference):
    """An input or param that was named as in `item.kind`. That is a path, unless one has that very name."""

    whole: Reference | None = None


@dataclass(frozen=True)
class Comparison:
    place: str
    operator: str
    operands: tuple[Reference | Json, ...]
    """A literal keeps its type, and its texts may hold templates."""


@dataclass(frozen=True)
class Not:
    child: "Condition"


@dataclass(frozen=True)
class Group:
    deciding_value: bool
    """The value of one child that settles the group: true for OR, false for AND."""
    children: tuple["Condition", ...]


Condition = Comparison | Not | Group


def edge_condition(edge: Edge, graph: Graph) -> Condition | None:
    """None if the edge is always taken."""
    if edge.expression is not None:
        return parse(edge.expression, graph, "data.conditionExpression")
    if to_text(edge.shortcut).strip().lower() in ("", "always"):
        return None
    place = "data.condition"
    step, _, ending = to_text(edge.shortcut).strip().rpartition(".")
    operator = {"success": "isTrue", "failed": "isFalse"}.get(ending.lower())
    if not (step and operator):
        raise InvalidCondition(place, "must be <step>.success or <step>.failed, or always")
    return Comparison(place, operator, (Reference("step", _known_step(step, graph, place), "success"),))


def parse(tree: Json, graph: Graph, place: str) -> Condition:
    parts = 0

    def read(part: Json, at: str, depth: int) -> Condition:
        nonlocal parts
        parts += 1
        if depth > MOST_DEPTH or parts > MOST_PARTS:
            raise InvalidCondition(place, f"is over the limit of {MOST_DEPTH} levels or {MOST_PARTS} parts")
        if not isinstance(part, dict):
            raise InvalidCondition(at, "is required" if part is None else "must be an object")
        kind = _choice(part, "type", ("comparison", "group", "not"), at)
        if kind == "not":
            return Not(read(part.get("child"), f"{at}.child", depth + 1))
        if kind == "comparison":
            operator = _choice(part, "op", (*BINARY, *UNARY), at)
            sides = ("left",) if operator in UNARY else ("left", "right")
            return Comparison(at, operator, tuple(_operand(part.get(s), graph, f"{at}.{s}") for s in sides))
        is_or = _choice(part, "op", ("AND", "OR"), at) == "OR"
        if not isinstance(part.get("children"), list):
            raise InvalidCondition(f"{at}.children", "must be an array")
        children = enumerate(part["children"])
        return Group(is_or, tuple(read(child, f"{at}.children[{i}]", depth + 1) for i, child in children))

    return read(tree, place, 1)


def written_comparisons(
    tree: Json, at: Path = ()
) -> Iterator[tuple[Path, dict[str, Json], dict[str, Reference | Json]]]:
    """Each comparison with its path and, by side, the operands that can be read. Refuses nothing."""
    if not isinstance(tree, dict):
        return
    operands = {}
    for side in ("left", "right"):
        with suppress(InvalidCondition):
            operands[side] = _operand(tree.get(side), None, side)
    if operands:
        yield at, tree, operands
    yield from written_comparisons(tree.get("child"), (*at, "child"))
    for index, child in enumerate(tree["children"] if isinstance(tree.get("children"), list) else ()):
        yield from written_comparisons(child, (*at, "children", index))


def _operand(operand: Json, graph: Graph | None, at: str) -> Reference | Json:
    if not isinstance(operand, dict):
        raise InvalidCondition(at, "is required" if operand is None else "must be an object")
    default_kind = "literal" if "value" in operand else None
    if _choice(operand, "kind", ("literal", "variable"), at, default_kind) == "literal":
        return operand.get("value", "")
    source = _choice(operand, "source", ("step", "global", "manual"), at, "step")
    written = "" if operand.get("path") is None else operand["path"]
    if not isinstance(written, str) or (path := _path(written.strip())) is None:
        raise InvalidCondition(f"{at}.path", "must be text such as a.b[0]['any key']")
    if source == "global":
        return Reference("globals", _text(operand, "name", at), path=path)
    if source == "manual":
        name = _text(operand, "name", at)
        whole = Reference("manual", name, path=path)
        parts = _dotted(name)
        return DottedName("manual", str(parts[0]), "", (*parts[1:], *path), whole) if parts else whole
    step = _known_step(_text(operand, "stepId", at), graph, f"{at}.stepId")
    field = _choice(operand, "field", STEP_FIELDS, at, "output")
    if field == "success" and path:
        raise InvalidCondition(f"{at}.path", "must be empty, because success has no parts")
    if field != "param":
        return Reference("step", step, field, path)
    name = _text(operand, "paramName", at)
    whole = Reference("step", step, field, (name, *path))
    return DottedName("step", step, field, (*parts, *path), whole) if (parts := _dotted(name)) else whole


def _path(text: str) -> Path | None:
    text = text if text[:1] in ("", ".", "[") else f".{text}"
    path, end = read_path(text)
    return path if end == len(text) else None


def _dotted(name: str) -> Path:
    """The parts of a name that can be read as a name and a path."""
    parts = _path(name) or ()
    return parts if len(parts) > 1 and isinstance(parts[0], str) else ()


def _choice(part: dict[str, Json], key: str, choices: tuple[str, ...], at: str, default: Json = None) -> str:
    given = default if part.get(key) is None else part[key]
    for choice in choices:
        if to_text(given).lower() == choice.lower():
            return choice
    problem = "is required" if given is None else f"'{shorten(to_text(given))}' is unknown"
    raise InvalidCondition(f"{at}.{key}", f"{problem}; use one of {', '.join(choices)}")


def _text(part: dict[str, Json], key: str, at: str) -> str:
    value = part.get(key)
    if not isinstance(value, str) or not value:
        raise InvalidCondition(f"{at}.{key}", "is required, as text")
    return value


def _known_step(name: str, graph: Graph | None, at: str) -> str:
    if graph and not graph.knows(name):
        raise InvalidCondition(at, f"there is no step '{shorten(name)}'")
    return name


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for child in (condition.child,) if isinstance(condition, Not) else condition.children:
            yield from comparisons(child)


def doubts(condition: Condition) -> Iterator[tuple[str, str, str]]:
    """The code, message and place of each literal that is unlikely to do what it seems to."""
    for comparison in comparisons(condition):
        pattern = comparison.operands[-1]
        if comparison.operator == "matches" and isinstance(pattern, str) and "{{" not in pattern:
            try:
                compile_pattern(pattern)
            except PatternError as error:
                yield "invalid-pattern", str(error), comparison.place
        if comparison.operator in ("==", "!=") and any(map(only_looks_like_a_number, comparison.operands)):
            message = "compares its literal as text; write a plain decimal for a number, or use 'is' for text"
            yield "number-as-text", message, comparison.place
