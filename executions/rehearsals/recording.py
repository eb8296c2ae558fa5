"""Turns a past run into a scenario: its inputs, what its outside steps gave, and how it went."""

from collections import defaultdict
from collections.abc import Iterator

from executions.engine.step_state import readable_result
from executions.models import Execution, Step
from executions.rehearsals.effects import Effect, steady
from executions.rehearsals.made_up import MadeUp
from executions.rehearsals.rehearsing import rehearse
from executions.rehearsals.scenario import MOST_BYTES, place_of, places_in, read_scenarios
from executions.rehearsals.stand_ins import is_outside
from executions.rehearsals.verbs import SECONDS_IN_A_REQUEST
from executions.states import WITH_RESULT
from nodepilot.core.errors import Refusal
from nodepilot.core.redaction import MASK, Redactor
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph
from workflows.definition.reading import MIB
from workflows.definition.values import MISSING, Json, compact, parse
from workflows.portability.masking import Masker, known_secrets
from workflows.resources.globals.values import Globals, current_globals


def scenario_from(run: Execution, name: str) -> Json:
    """Secrets are masked in it."""
    if run.is_live or not run.outcome or run.scope or run.mode == Execution.Mode.TEST:
        raise Refusal("Only a whole run that has ended can become a scenario.")
    shared, graph = current_globals(), run.version.graph
    redactor = shared.redactor
    results: dict[str, list[Json]] = defaultdict(list)
    endings: dict[str, list[str]] = defaultdict(list)
    size = 0
    for holder, row in _steps_of(run, graph):
        node = holder.nodes[row.position]
        endings[place_of(holder, node)].append(row.status)
        node_type = catalog.get(node.type)
        if (
            row.status in WITH_RESULT
            and node_type
            and (is_outside(node, node_type) or node.type == "generateText")
        ):
            result = _recorded(row, redactor)
            results[place_of(holder, node)] += [{"error": "An earlier attempt."}] * (row.attempt_count - 1)
            results[place_of(holder, node)].append(result)
            if (size := size + len(compact(result))) > MOST_BYTES:
                raise Refusal(f"The run's results are over a scenario's limit of {MOST_BYTES // MIB} MiB.")
    in_loops = {place for place, holder, _ in places_in(graph) if holder.around}
    scenario: Json = {
        "name": name,
        **({"trigger": run.trigger_node} if run.trigger_node else {}),
        "now": (run.admitted_at or run.created_at).isoformat(),
        "inputs": parse(run.all_inputs_json),
        **({"globals": used} if (used := _globals_in(graph, shared)) else {}),
        "results": {place: each[0] if len(each) == 1 else each for place, each in results.items()},
        "expect": {
            "outcome": run.outcome,
            "steps": {place: each if place in in_loops else each[0] for place, each in endings.items()},
        },
    }
    scenario["expect"]["effects"] = _effects_in(run, scenario)
    return scenario


def _effects_in(run: Execution, scenario: Json) -> dict[str, list[Effect]]:
    """From rehearsing the run's version, since a stored step's settings are cut and masked differently."""
    twice = read_scenarios(compact(scenario)) * 2
    report = rehearse("", run.version.graph, twice, automatic=False, seconds=SECONDS_IN_A_REQUEST)
    if report.left_out:
        raise Refusal(f"The run cannot be rehearsed twice in {SECONDS_IN_A_REQUEST} seconds.")
    first, second = (each.effects for each in report.rehearsals)
    masker = Masker(known_secrets(), run.version.definition, first)
    return {place: steady(effects, second.get(place, ()), masker) for place, effects in first.items()}


def _globals_in(graph: Graph, shared: Globals) -> dict[str, str]:
    """As they are now. `nodepilot rehearse` has no stored ones, so the scenario must bring them."""
    names = {name.casefold() for name in MadeUp(graph).global_names}
    values = {name: shared.redactor.mask(text) for name, text in shared.values.items()}
    values |= {each.name: MASK for each in shared.secrets}
    return {name: text for name, text in values.items() if name.casefold() in names}


def _steps_of(run: Execution, whole: Graph) -> Iterator[tuple[Graph, Step]]:
    for row in run.steps.order_by("position"):
        yield whole.at(run.loops), row
    for body in run.children.exclude(scope="").order_by("parent_position", "parent_attempt", "item_index"):
        yield from _steps_of(body, whole)


def _recorded(row: Step, redactor: Redactor) -> Json:
    result = readable_result(row, redactor)
    recorded = {"output": result.output, "params": result.params}
    if result.data is not MISSING:
        recorded["json"] = result.data
    if result.items is not MISSING:
        recorded["items"] = result.items
    if not result.success:
        recorded["error"] = result.error or "Failed."
    return recorded
