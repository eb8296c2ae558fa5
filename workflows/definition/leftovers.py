"""What an export or import left in a definition for a person to put right. It blocks publishing."""

from collections.abc import Iterable, Iterator

from workflows.definition import findings
from workflows.definition.catalog import catalog
from workflows.definition.graph import Edge, Node
from workflows.definition.picks import KINDS_BY_ID, Path
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.slots import slots_of, written
from workflows.definition.values import Json

EXPORT_MASK = "***"
"""Stands for a whole value. Inside a text it would be taken for a banner or a wildcard."""
TEXT_MASK = "***masked-by-nodepilot***"
PLACEHOLDER = "00000000-0000-0000-0000-000000000000"
CUSTOM_PREFIX = "custom:"

MASKED = "was masked by the export; enter its real value"
UNRESOLVED = "unresolved_workflow_dependency"


def in_node(node: Node) -> Iterator[Problem]:
    """Also asked about disabled nodes. Other complaints about the same field are dropped."""
    state = {"config": node.config, "disabled": node.disabled, "credentialId": node.credential_id}
    yield from _unless_accepted(findings.of_node(node.id, node.type, state))
    if node.disabled:
        return

    def problem(code: str, message: str, path: Path) -> Problem:
        field = written(path if path[0] == "config" else ("data", *path))
        return Problem(Level.ERROR, code, message, node.id, field=field)

    # A loop's body is validated as a graph of its own.
    config = {key: value for key, value in node.config.items() if key != catalog.body_key(node.type)}
    data = {"targetMachineId": node.target, "credentialId": node.credential_id, "config": config}
    for slot in slots_of(node.type, data):
        if slot.guid == PLACEHOLDER:
            noun = KINDS_BY_ID[slot.kind].noun
            message = f"the import found no {noun} for this; choose one in its report, or in the designer"
            yield problem(UNRESOLVED, message, slot.path)
    for path, text in masks_in(data):
        message = MASKED if text == EXPORT_MASK else f"holds {TEXT_MASK}, which {MASKED}"
        yield problem("masked-value", message, path)
    if node.type.startswith(CUSTOM_PREFIX):
        message = "custom activities are kept, but cannot run yet; replace this node or disable it"
        yield problem("custom-activity", message, ("activityType",))


def in_edge(edge: Edge) -> Iterator[Problem]:
    yield from _unless_accepted(findings.of_edge(edge.id, edge.expression, disabled=edge.disabled))


def _unless_accepted(found: Iterable[findings.Finding]) -> Iterator[Problem]:
    for each in found:
        if not each.accepted:
            awaits_global = each.code == findings.NEEDS_GLOBAL
            code, field = (
                (each.code, f"globals.{each.subject}") if awaits_global else (findings.OPEN_FINDING, None)
            )
            message = f"{shorten(each.message, 600)} (fix this, or accept it in the import report)"
            yield Problem(Level.ERROR, code, message, each.node or None, each.edge or None, field)


def is_masked(operand: object) -> bool:
    return isinstance(operand, str) and (operand == EXPORT_MASK or TEXT_MASK in operand)


def masks_in(value: Json, at: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each masked text, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            if TEXT_MASK in key:
                yield (*at, key), key
            else:
                yield from masks_in(item, (*at, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from masks_in(item, (*at, index))
    elif is_masked(value):
        yield at, value
