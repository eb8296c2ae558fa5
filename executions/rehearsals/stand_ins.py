"""Every node type as a rehearsal sees it: the real one if it only computes, else a canned result."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, cast

from pydantic import ValidationError

from executions.activities.contract import Activity, Done, Failed, Outcome, StepContext
from executions.rehearsals.effects import Effect, effect_of
from executions.rehearsals.made_up import MadeUp
from executions.rehearsals.nonempty_queries import always_gives_a_row
from executions.rehearsals.scenario import Result, place_of, places_in
from workflows.definition.catalog import NodeType
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import in_types
from workflows.definition.values import MISSING, Json, to_text


def is_outside(node: Node, node_type: NodeType) -> bool:
    """Called workflows count as outside: each is rehearsed on its own."""
    if node_type.workflow_key:
        return not isinstance(node.config.get(node_type.body_key or ""), dict)
    if node_type.category != "action":
        return False
    only_computes = node_type.scope == "hybrid" and not node_type.touches_target(node)
    return getattr(node_type, "is_outside", True) and not only_computes


class StandIns:
    """With `invents`, settings and results need not be real: every action gives made-up data.

    Only the step at `empty_at` still comes back empty then.
    """

    def __init__(
        self,
        types: Mapping[str, NodeType],
        graph: Graph,
        made_up: MadeUp,
        results: Mapping[str, list[Result]],
        *,
        is_lenient: bool,
        invents: bool,
        empty_at: str = "",
    ) -> None:
        self.calls: Counter[str] = Counter()
        self.effects: dict[str, list[Effect]] = defaultdict(list)
        self.types = {name: _StandIn(real, self, is_lenient) for name, real in types.items()}
        self._graphs = {tuple(holder.loops): holder for _, holder, _ in places_in(graph)}
        self._made_up, self._results, self._invents = made_up, results, invents
        self._empty_at = empty_at

    def perform(self, real: Activity, config: NodeConfig, step: StepContext) -> Outcome:
        node, graph = step.node, self._graphs[tuple(step.loops)]
        place = place_of(graph, node)
        self.calls[place] += step.state is None
        if is_outside(node, real):
            self.effects[place].append(effect_of(config, step))
        given = self._results.get(place)
        is_replaced = is_outside(node, real) or (self._invents and real.category == "action")
        if node.is_trigger and not given and real.name != "manualTrigger":
            return Done(params=step.inputs)
        if not (given or is_replaced or type(config) is not real.Config):
            return real.run(config, step)
        # A script expands its own templates, so a broken one would go unnoticed here.
        step.placeholders(to_text(node.config.get("script")))
        is_empty = not self._invents or place == self._empty_at
        result = self._made_up.result(place, real, is_empty=is_empty)
        if is_empty and node.type == "sql" and always_gives_a_row(to_text(node.config.get("query"))):
            result = self._made_up.row_of_zeros(place, real)
        if not given:
            return result
        due = given[min(self.calls[place], len(given)) - 1]
        due = due.model_copy(update={"params": in_types(due.params, real.param_types(node))})
        outcome = _as_outcome(_with_columns(due) if node.type == "sql" else due, result)
        is_checked = type(config) is real.Config
        return real.rehearsed(config, outcome) if is_checked and isinstance(outcome, Done) else outcome


class _StandIn(Activity):
    announces_effect = True

    def __init__(self, real: NodeType, whole: StandIns, is_lenient: bool) -> None:
        self._real, self._whole = cast(Activity, real), whole
        config = _lenient(real.Config) if is_lenient else real.Config
        vars(self).update(
            Config=config,
            republishes=real.republishes,
            input_defaults=real.input_defaults,
            param_types=real.param_types,
            escapers=real.escapers,
        )

    def run(self, config: Any, step: StepContext) -> Outcome:
        return self._whole.perform(self._real, config, step)


@cache
def _lenient(model: type[NodeConfig]) -> type:
    """A made-up value is rarely a valid address or path, and that is no fault of the workflow."""

    class Lenient:
        model_fields = model.model_fields

        @staticmethod
        def model_validate(config: dict[str, Any]) -> NodeConfig:
            try:
                return model.model_validate(config)
            except ValidationError:
                return NodeConfig.model_validate({"onError": config.get("onError")})

    return Lenient


def _as_outcome(given: Result, empty: Done) -> Done | Failed:
    data = given.data if "data" in given.model_fields_set else MISSING
    output = given.output if given.output is not None else "" if data is MISSING else to_text(data)
    if given.items is not None:
        items: Json = given.items
        output = output if given.output is not None or data is not MISSING else "\n".join(map(to_text, items))
    elif empty.items is MISSING:
        items = MISSING
    else:
        items = output.splitlines() if data is MISSING else data if isinstance(data, list) else [data]
    if given.error:
        return Failed(given.error, output=output, params=given.params, data=data, items=items)
    if data is MISSING and given.output is None and given.items is None:
        return replace(empty, params={**empty.params, **given.params})
    counted = {
        name: len(data) for name in ("rowCount", "count") if name in empty.params and isinstance(data, list)
    }
    return Done(output, {**empty.params, **counted, **given.params}, data, items=items)


def _with_columns(given: Result) -> Result:
    """As with a real query, the first rows are params too."""
    rows = [row for row in given.data[:20] if isinstance(row, dict)] if isinstance(given.data, list) else []
    cells = {f"row{index}_{name}": value for index, row in enumerate(rows) for name, value in row.items()}
    columns = cells | (rows[0] if rows else {})
    return given.model_copy(update={"params": columns | given.params})
