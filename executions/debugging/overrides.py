"""The values that a person replaces in a debug run or a step test, and the names by which they do it."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from workflows.definition.bus import DataBus
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import declared_parameters, from_text
from workflows.definition.templates import Reference, references
from workflows.definition.values import MISSING, Json, StepResult, parse_or_missing, to_text

_KINDS = {bool: "boolean", int: "number", Decimal: "number", list: "list", dict: "object"}


def reference_named(name: str, graph: Graph, reader: Node) -> Reference | None:
    """What `step.param.x` and the like mean, if that is a value which the reader could see and be given."""
    template = "{{" + name.strip().strip("{}") + "}}"
    whole = (each for each, _ in references(template, graph) if each.written == template)
    found = next((each.reference for each in whole if each.default is MISSING and not each.is_raw), None)
    if found is None or found.source == "run" or len(found.path) > (found.field == "param"):
        return None
    if found.source != "step":
        return found
    while not graph.named(found.name) and graph.around:
        graph, reader = graph.around
    return found if any(graph.is_ancestor(node, reader) for node in graph.named(found.name)) else None


def override(bus: DataBus, overrides: Mapping[str, Json]) -> None:
    """The keys are templates that `reference_named` accepted."""
    for template, value in overrides.items():
        for _, reference in references(template, bus.graph):
            if reference.source == "globals":
                bus.globals = _with(bus.globals, reference.name, to_text(value), {})
            elif reference.source == "manual":
                bus.inputs = _with(bus.inputs, reference.name, value, _input_types(bus.graph))
            else:
                _override_result(bus, reference, value)


def _input_types(graph: Graph) -> dict[str, str]:
    around = _input_types(graph.around[0]) if graph.around else {}
    return around | {each.name: each.type for each in declared_parameters(graph)}


def _override_result(bus: DataBus, reference: Reference, value: Json) -> None:
    while not bus.graph.named(reference.name) and bus.outer:
        bus = bus.outer
    named = bus.graph.named(reference.name)
    if not named:
        return
    node = next((node for node in named if node.index in bus.results), named[0])
    result = bus.results.get(node.index) or StepResult(success=True)
    kinds = catalog[node.type].param_types(node) if node.type in catalog else {}
    items = from_text(value, "list")
    changes: dict[str, Json] = {
        "output": {"output": to_text(value)},
        "error": {"error": to_text(value)},
        "success": {"success": bool(from_text(value, "boolean"))},
        "json": {"data": _as_json(value)},
        "items": {"items": items if isinstance(items, list) else [items]},
        "param": {"params": _with(result.params, to_text(next(iter(reference.path), "")), value, kinds)},
    }
    bus.results[node.index] = replace(result, **changes[reference.field])


def _as_json(value: Json) -> Json:
    return read if isinstance(value, str) and (read := parse_or_missing(value)) is not MISSING else value


def _with(values: Mapping[str, Json], name: str, value: Json, kinds: Mapping[str, str]) -> dict[str, Json]:
    """Text from a form takes the type that is declared, or else that of the value which it replaces."""
    folded = name.casefold()
    replaced = next(
        (_KINDS.get(type(each)) for key, each in values.items() if key.casefold() == folded), None
    )
    kind = next((kind for key, kind in kinds.items() if key.casefold() == folded), None)
    typed = (
        _as_json(value) if kind == "json" else from_text(value, kind if kind in _KINDS.values() else replaced)
    )
    # Names are read in any case, so another spelling must not stay behind.
    return {key: each for key, each in values.items() if key.casefold() != folded} | {name: typed}
