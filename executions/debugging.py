"""What a person changes in a debug run or a step test, and the names by which they do it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from nodepilot.core.crypto import seal, unseal
from workflows.definition.bus import DataBus
from workflows.definition.graph import Graph, Node
from workflows.definition.templates import Reference, references
from workflows.definition.values import MISSING, Json, StepResult, parse_or_missing, to_text

ResumeMode = Literal["continue", "stepOver", "stop"]


@dataclass
class Debugging:
    """Stored with the run, encrypted, since an override may be a secret."""

    overrides: dict[str, str] = field(default_factory=dict)
    is_stepping: bool = False
    """Every step pauses, not only those with a breakpoint."""
    tested_node: str = ""
    tested_config: dict[str, Json] | None = None
    data_from: str = ""
    """The id of the run whose data a step test reads."""

    @classmethod
    def unsealed(cls, sealed: str) -> "Debugging":
        return cls(**unseal(sealed)) if sealed else cls()

    def sealed(self) -> str:
        return seal(asdict(self))

    def graph_to_run(self, graph: Graph) -> Graph:
        if self.tested_config is None:
            return graph
        nodes = [
            replace(node, config=self.tested_config) if node.id == self.tested_node else node
            for node in graph.nodes
        ]
        changed = Graph(nodes, graph.edges, graph.around)
        changed.bodies = graph.bodies
        return changed


def reference_named(name: str, graph: Graph, reader: Node) -> Reference | None:
    """What `step.param.x` and the like mean, if that is a value which the reader could see and be given."""
    template = "{{" + name.strip().strip("{}") + "}}"
    found = next((each for match, each in references(template, graph) if match.written == template), None)
    if found is None or found.source == "run" or (found.path and found.field != "param"):
        return None
    if found.source != "step":
        return found
    while not graph.named(found.name) and graph.around:
        graph, reader = graph.around
    return found if any(graph.is_ancestor(node, reader) for node in graph.named(found.name)) else None


def override(bus: DataBus, overrides: Mapping[str, str]) -> None:
    """The keys are templates that `reference_named` accepted."""
    for template, text in overrides.items():
        for _, reference in references(template, bus.graph):
            if reference.source == "globals":
                bus.globals = _with(bus.globals, reference.name, text)
            elif reference.source == "manual":
                bus.inputs = _with(bus.inputs, reference.name, text)
            else:
                _override_result(bus, reference, text)


def _override_result(bus: DataBus, reference: Reference, text: str) -> None:
    while not bus.graph.named(reference.name) and bus.outer:
        bus = bus.outer
    named = bus.graph.named(reference.name)
    if not named:
        return
    index = next((node.index for node in named if node.index in bus.results), named[0].index)
    result = bus.results.get(index) or StepResult(success=True)
    changes: dict[str, Json] = {
        "output": {"output": text, "data": MISSING},
        "error": {"error": text},
        "success": {"success": text.strip().lower() not in ("", "false", "0")},
        "json": {"data": text if (data := parse_or_missing(text)) is MISSING else data},
        "param": {"params": _with(result.params, to_text(next(iter(reference.path), "")), text)},
    }
    bus.results[index] = replace(result, **changes[reference.field])


def _with(values: Mapping[str, Json], name: str, text: str) -> dict[str, Json]:
    """Names are read in any case, so another spelling must not stay behind."""
    return {key: value for key, value in values.items() if key.casefold() != name.casefold()} | {name: text}
