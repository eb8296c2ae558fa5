"""Fail-closed conditions. They are true, false or unknown (None), and only true opens an edge."""

from collections.abc import Iterator
from dataclasses import dataclass

from workflows.definition.bus import DataBus, Miss
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.operators import BINARY, UNARY
from workflows.definition.patterns import PatternError
from workflows.definition.problems import shorten
from workflows.definition.templates import Reference, TemplateError
from workflows.definition.values import Json, compact, to_text

MOST_DEPTH = 20
MOST_PARTS = 200


class InvalidCondition(ValueError):
    """A condition that cannot be read or evaluated."""

    def __init__(self, place: str, message: str) -> None:
        super().__init__(f"{place}: {message}")
        self.place = place
        self.message = message


@dataclass(frozen=True)
class Comparison:
    place: str
    operator: str
    operands: tuple[str | Reference, ...]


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
    if edge.shortcut is None or (isinstance(edge.shortcut, str) and not edge.shortcut.strip()):
        return None
    place = "data.condition"
    step, _, ending = to_text(edge.shortcut).strip().rpartition(".")
    operator = {"success": "isTrue", "failed": "isFalse"}.get(ending.lower())
    if not (step and operator):
        raise InvalidCondition(place, "must be <step>.success or <step>.failed")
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


def _operand(operand: Json, graph: Graph, at: str) -> str | Reference:
    if not isinstance(operand, dict):
        raise InvalidCondition(at, "is required" if operand is None else "must be an object")
    default_kind = "literal" if "value" in operand else None
    if _choice(operand, "kind", ("literal", "variable"), at, default_kind) == "literal":
        value = operand.get("value", "")
        return value if isinstance(value, str) else compact(value)
    source = _choice(operand, "source", ("step", "global", "manual"), at, "step")
    if source != "step":
        return Reference("globals" if source == "global" else "manual", _text(operand, "name", at))
    step = _known_step(_text(operand, "stepId", at), graph, f"{at}.stepId")
    field = _choice(operand, "field", ("output", "error", "success", "param"), at, "output")
    return Reference("step", step, field, (_text(operand, "paramName", at),) if field == "param" else ())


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


def _known_step(name: str, graph: Graph, at: str) -> str:
    if not graph.knows(name):
        raise InvalidCondition(at, f"there is no step '{shorten(name)}'")
    return name


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for child in (condition.child,) if isinstance(condition, Not) else condition.children:
            yield from comparisons(child)


def evaluate(condition: Condition, bus: DataBus, reader: Node | None = None) -> bool | None:
    if isinstance(condition, Comparison):
        return _compare(condition, bus, reader)
    if isinstance(condition, Not):
        value = evaluate(condition.child, bus, reader)
        return None if value is None else not value
    result: bool | None = not condition.deciding_value
    for child in condition.children:
        value = evaluate(child, bus, reader)
        if value is condition.deciding_value:
            return value
        if value is None:
            result = None
    return result


def _compare(comparison: Comparison, bus: DataBus, reader: Node | None) -> bool | None:
    try:
        values = [
            bus.expand(operand, reader) if isinstance(operand, str) else bus.read(operand, reader)
            for operand in comparison.operands
        ]
    except TemplateError:
        return None
    if any(isinstance(value, Miss) for value in values):
        return None
    if comparison.operator in UNARY:
        return UNARY[comparison.operator](to_text(values[0]))
    try:
        return BINARY[comparison.operator](to_text(values[0]), to_text(values[1]))
    except PatternError as error:
        raise InvalidCondition(comparison.place, str(error)) from None
