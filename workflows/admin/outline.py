"""A definition in words: its steps in the order in which they can run, and the workflows that it calls."""

from collections.abc import Iterator
from dataclasses import dataclass

from nodepilot.core.errors import NotFound, Refusal
from nodepilot.core.fields import storable
from workflows.admin.access import PageRights
from workflows.definition import conditions
from workflows.definition.catalog import catalog
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.joins import meaning_of
from workflows.definition.labels import type_label
from workflows.definition.problems import shorten
from workflows.definition.templates import Reference, has_template
from workflows.definition.values import compact, indented, to_text
from workflows.models import Workflow

_MOST_CONFIG_CHARACTERS = 4000
_MOST_CALLS_CHECKED = 20


@dataclass(frozen=True)
class OutlineRow:
    id: str
    label: str
    type: str
    disabled: bool
    is_trigger: bool
    after: list[tuple[str, str]]
    """The label of each step that leads here, and on what condition."""
    config: list[tuple[str, str]]


def outline(graph: Graph, *, with_config: bool) -> list[OutlineRow]:
    return [
        OutlineRow(
            id=_shown(node.id),
            label=_shown(node.label),
            type=_shown(type_label(node.type)),
            disabled=node.disabled,
            is_trigger=node.is_trigger,
            after=[
                (_shown(graph.nodes[edge.source].label), _condition(edge, graph, with_config))
                for edge in graph.incoming[node.index]
            ],
            config=list(_settings(node)) if with_config else [],
        )
        for node in _in_running_order(graph)
    ]


def _in_running_order(graph: Graph) -> list[Node]:
    """Each step follows all that lead to it. Steps that can never run come last."""
    awaited = [len(edges) for edges in graph.incoming]
    order = list(graph.roots)
    for index in order:
        for edge in graph.outgoing[index]:
            awaited[edge.target] -= 1
            if not awaited[edge.target]:
                order.append(edge.target)
    placed = set(order)
    return [graph.nodes[index] for index in order] + [
        node for node in graph.nodes if node.index not in placed
    ]


def _condition(edge: Edge, graph: Graph, with_values: bool) -> str:
    if edge.expression:
        try:
            return f"if {_shown(_in_words(conditions.parse(edge.expression, graph, ''), with_values), 400)}"
        except conditions.InvalidCondition:
            return "if a condition holds"
    if meaning_of(edge, graph) in ("unwritten", "always"):
        return ""
    name, _, result = to_text(edge.shortcut).strip().rpartition(".")
    subject = "it" if graph.nodes[edge.source] in graph.named(name) else _shown(name)
    return f"if {subject} {'fails' if result.lower() == 'failed' else 'succeeds'}"


def _in_words(condition: conditions.Condition, with_values: bool) -> str:
    """Literals are settings, which only editors see."""
    if isinstance(condition, conditions.Not):
        return f"not ({_in_words(condition.child, with_values)})"
    if isinstance(condition, conditions.Group):
        parts = (
            ("({})" if isinstance(child, conditions.Group) else "{}").format(_in_words(child, with_values))
            for child in condition.children
        )
        joined = (" or " if condition.deciding_value else " and ").join(parts)
        return joined or to_text(not condition.deciding_value)
    left, *right = (
        str(operand)[2:-2] if isinstance(operand, Reference) else compact(operand) if with_values else "…"
        for operand in condition.operands
    )
    return " ".join([left, condition.operator, *right])


def _settings(node: Node) -> Iterator[tuple[str, str]]:
    target = {"targetMachineId": node.target} if node.target else {}
    for key, value in {**target, **node.config}.items():
        text = value if isinstance(value, str) else indented(value)
        yield _shown(key), _shown(text, _MOST_CONFIG_CHARACTERS)


def _shown(text: str, most: int = 200) -> str:
    # A definition may hold halves of surrogate pairs, which no response can encode.
    return storable(shorten(text, most))


@dataclass(frozen=True)
class UnreadyCallee:
    """A called workflow that would fail the calling step."""

    name: str
    workflow: Workflow | None
    why: str = ""


def unready_callees(graph: Graph, rights: PageRights) -> list[UnreadyCallee]:
    names = dict.fromkeys(
        to_text(node.config.get(key)).strip()
        for node in graph.nodes
        if not node.disabled and node.type in catalog and (key := catalog[node.type].workflow_key)
    )
    unready = []
    for name in [name for name in names if name and not has_template(name)][:_MOST_CALLS_CHECKED]:
        try:
            callee = Workflow.objects.filter(rights.workflow_filter()).find(name)
        except Refusal as refusal:
            may_be_hidden = isinstance(refusal, NotFound) and not rights.sees_all_workflows
            why = (
                f"There is no workflow '{_shown(name)}' that you may see." if may_be_hidden else str(refusal)
            )
            unready.append(UnreadyCallee(_shown(name), None, why))
        else:
            if not callee.is_enabled:
                unready.append(UnreadyCallee(callee.name, callee))
    return unready
