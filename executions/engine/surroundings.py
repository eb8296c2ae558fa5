"""The data that a run starts with: a loop body sees the runs around it, and a step test an earlier run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from uuid import UUID

from executions.engine import shared_inputs
from executions.engine.large.results import LargeResult, Place, without_large_results
from executions.engine.step_state import stored_result
from executions.masking.family import Secrets
from executions.masking.results import secret_overrides
from executions.masking.sealing import recover, secret_inputs
from executions.models import Execution, Step
from executions.states import WITH_RESULT
from executions.wording import page_url
from nodepilot.core.crypto import seal, unseal
from workflows.definition.bus import DataBus
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import Parameter, declared_parameters, in_types
from workflows.definition.values import Json, StepResult
from workflows.resources.globals.values import Globals

Override = Callable[[DataBus, Mapping[str, Json]], None]


@dataclass
class Debugging:
    """What a person changed in a debug run or a step test. It is stored sealed, as it may hold a secret."""

    overrides: dict[str, Json] = field(default_factory=dict)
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


@dataclass(frozen=True)
class Layer:
    """The data of one graph: the workflow's own, or a loop body in it."""

    execution: Execution | None = None
    inputs: Mapping[str, Json] = field(default_factory=dict)
    results: Mapping[str, StepResult] = field(default_factory=dict)
    """By node id."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    secrets: frozenset[str] = frozenset()
    large: Mapping[str, Place] = field(default_factory=dict)
    """The results that are read only when a step needs them."""
    shared: shared_inputs.Shared | None = None

    def with_large(self, result_at: Callable[[Place], StepResult]) -> "Layer":
        if not self.large:
            return self
        results = {node_id: result_at(place) for node_id, place in self.large.items()}
        return replace(self, results={**self.results, **results}, large={})

    def with_run(self, run: Execution, results: Mapping[str, StepResult], secrets: set[str]) -> "Layer":
        inputs = recover(run.inputs_json, run.sealed_inputs, secrets)
        return Layer(
            run,
            {**self.inputs, **inputs, **(self.shared.values if self.shared else {})},
            {**self.results, **results},
            {**self.overrides, **Debugging.unsealed(run.sealed_debugging).overrides},
            self.secrets | secrets | (self.shared.secrets if self.shared else frozenset()),
            {node_id: place for node_id, place in self.large.items() if node_id not in results},
            self.shared,
        )


def inherited_layers(run: Execution) -> Sequence[Layer]:
    """One for each graph, from the outermost to the run's own, before the run's own data is added."""
    depth = len(run.loops) + 1
    debugging = Debugging.unsealed(run.sealed_debugging)
    found: Sequence[Layer] = ()
    if debugging.data_from:
        earlier = Execution.objects.filter(pk=debugging.data_from).first()
        found = _stored_layers(earlier) if earlier else ()
    elif run.scope and run.parent_id:
        found = _layers_of_loop(run.parent_id, run.parent_position, run.parent_attempt)
    *around, own = [*found, *[Layer()] * depth][:depth]
    if run.shared_inputs_id:
        own = replace(own, shared=shared_inputs.opened(run.shared_inputs_id))
    return [*around, own]


def forget_layers() -> None:
    _layers_of_loop.cache_clear()
    shared_inputs.forget_unused()


# Every item of a loop needs the same ones, and they may hold the whole list of items.
@lru_cache(maxsize=64)
def _layers_of_loop(run_id: UUID, _position: int | None, _attempt: int | None) -> Sequence[Layer]:
    return _stored_layers(Execution.objects.get(pk=run_id))


def _stored_layers(run: Execution) -> Sequence[Layer]:
    *around, own = inherited_layers(run)
    secrets: set[str] = set()
    steps = Step.objects.filter(execution=run, status__in=WITH_RESULT)
    rows = list(without_large_results(steps.defer("input_json", "trace", "variables_json")))
    results = {row.node_id: stored_result(row, secrets) for row, place in rows if not place}
    large = {row.node_id: place for row, place in rows if place}
    return [*around, replace(own, large={**own.large, **large}).with_run(run, results, secrets)]


def learn_at_start(secrets: Secrets, graph: Graph, layers: Sequence[Layer]) -> None:
    """The last layer is the graph's own. The runs around it have learned from their inputs themselves."""
    declared = declared_parameters(graph)
    if given := _secret_inputs(layers[-1], declared):
        secrets.at_start = secrets.shared.including(given)
    secrets.learn([*given, *secret_inputs({each.name: each.default for each in declared}, declared)])
    for layer in layers:
        secrets.learn(layer.secrets)
        if layer.overrides:
            secrets.learn(secret_overrides(layer.overrides, graph))


def _secret_inputs(layer: Layer, declared: Sequence[Parameter]) -> list[str]:
    if not (shared := layer.shared):
        return secret_inputs(layer.inputs, declared)
    own = {name: value for name, value in layer.inputs.items() if name not in shared.values}
    return secret_inputs(own, declared) + shared.named_secrets


def bus_for(
    graph: Graph,
    layers: Sequence[Layer],
    shared: Globals,
    types: Mapping[str, NodeType],
    workflow_name: str,
    override: Override,
) -> DataBus:
    """The last layer is the graph's own. `run.*` describes the outermost run that there is."""
    layer = layers[-1]
    outer, inputs = None, _default_inputs(graph, types)
    if graph.around:
        around = [replace(each, execution=each.execution or layer.execution) for each in layers[:-1]]
        outer = bus_for(graph.around[0], around, shared, types, workflow_name, override)
        inputs |= outer.inputs
    assert layer.execution is not None
    bus = DataBus(
        graph,
        inputs=inputs | in_types(layer.inputs, {each.name: each.type for each in declared_parameters(graph)}),
        globals=outer.globals if outer else shared.values,
        withheld_globals=shared.withheld,
        run=outer.run if outer else _describe(layer.execution, workflow_name),
        results={
            node.index: _typed(layer.results[node.id], node, types)
            for node in graph.nodes
            if node.id in layer.results
        },
        outer=outer,
    )
    override(bus, layer.overrides)
    return bus


def _typed(result: StepResult, node: Node, types: Mapping[str, NodeType]) -> StepResult:
    kinds = types[node.type].param_types(node) if node.type in types else {}
    if kinds and isinstance(result, LargeResult):
        return result.with_params(partial(in_types, kinds=kinds))
    return replace(result, params=in_types(result.params, kinds)) if kinds else result


def _default_inputs(graph: Graph, types: Mapping[str, NodeType]) -> dict[str, Json]:
    defaults: dict[str, Json] = {}
    for node in (graph.nodes[index] for index in reversed(graph.roots)):
        if node.type in types:
            defaults |= types[node.type].input_defaults(node)
    return defaults


def _describe(run: Execution, workflow_name: str) -> dict[str, str]:
    return {
        "id": str(run.pk),
        "url": page_url("execution", run.pk),
        "trigger": run.triggered_by,
        "workflow": workflow_name,
        "startedAt": (run.admitted_at or run.created_at).isoformat().replace("+00:00", "Z"),
    }
