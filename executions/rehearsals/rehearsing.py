"""Plays the automatic scenarios and the given ones, and judges how each run went."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from django.utils import timezone

from executions.engine.run_state import RunState
from executions.engine.step_state import StepState, shown
from executions.engine.storage.claiming import Claimed
from executions.masking.sealing import protect_inputs
from executions.models import Execution
from executions.rehearsals.effects import differences
from executions.rehearsals.host import MemoryHost, OutOfTime
from executions.rehearsals.made_up import SOMETHING, MadeUp
from executions.rehearsals.report import Rehearsal, RehearsedStep, Report
from executions.rehearsals.scenario import Expectations, Result, Scenario, place_of, places_in
from executions.rehearsals.stand_ins import StandIns, is_outside
from executions.rehearsals.steering import steered_to, way_to
from executions.states import WITH_RESULT, Status
from nodepilot.core.redaction import MASK
from workflows.definition.bus import UNRESOLVED
from workflows.definition.catalog import catalog
from workflows.definition.firing import runs_only_when_fired
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import InvalidInputs, checked_inputs, declared_parameters
from workflows.definition.problems import shorten
from workflows.definition.values import MISSING, Json, compact, parse, to_text
from workflows.portability.masking import Masker
from workflows.resources.globals.values import current_globals
from workflows.uses import Authority

_OUT_OF_TIME = "There was no time left for it. `nodepilot rehearse` has no limit."


def rehearse(
    name: str,
    graph: Graph,
    scenarios: Sequence[Scenario] = (),
    *,
    automatic: bool = True,
    seconds: float = math.inf,
) -> Report:
    """Reads globals and calendars, and writes nothing."""
    rehearser = _Rehearser(name, graph, time.monotonic() + seconds)
    report = Report(name, [rehearser.play(scenario) for scenario in scenarios])
    if automatic:
        report.rehearsals += rehearser.play_automatic()
        report.made_up = rehearser.invented
    return report


class _Rehearser:
    def __init__(self, name: str, graph: Graph, deadline: float) -> None:
        self._name, self._graph, self._deadline = name, graph, deadline
        self._made_up = MadeUp(graph)
        stored = current_globals()
        # No secret is needed where nothing is sent.
        self._globals = replace(
            stored, values={**stored.values, **{each.name: MASK for each in stored.secrets}}, withheld={}
        )
        known = {name.casefold() for name in self._globals.values}
        self._missing_globals = sorted(n for n in self._made_up.global_names if n.casefold() not in known)
        self._inputs = self._made_up.inputs(declared_parameters(graph))

    @property
    def invented(self) -> list[str]:
        return [
            *(f"manual.{name}" for name in self._inputs),
            *(f"globals.{n}" for n in self._missing_globals),
        ]

    def play_automatic(self) -> Iterator[Rehearsal]:
        roots = [self._graph.nodes[index] for index in self._graph.roots]
        is_exclusive = len(roots) > 1 and any(map(runs_only_when_fired, roots))
        reached: set[str] = set()
        for root in roots if is_exclusive else [None]:
            name = "Every query comes back empty" + (f", started by '{shorten(root.label)}'" if root else "")
            rehearsal = self.play(self._scenario(name, root), is_lenient=True)
            if rehearsal.outcome in ("failed", "cancelled") and not rehearsal.faults:
                rehearsal = replace(rehearsal, unmet=["A run with nothing to do should not fail."])
            reached.update(step.place for step in rehearsal.steps if step.was_reached)
            yield rehearsal
        for place, graph, node in places_in(self._graph):
            if node.disabled or node.type not in catalog or not is_outside(node, catalog[node.type]):
                continue
            # The empty run gives a loop no item, and takes only one side of a condition.
            if place not in reached and self._made_up.is_read(place):
                name = f"'{shorten(node.label)}' comes back empty"
                for each in self._play_steered(name, graph, node, {}, empty_at=place):
                    yield replace(each, broken_templates=_reading(node, each.broken_templates))
            failure = {place: [Result(error="Failed for the rehearsal.")]}
            yield from self._play_steered(f"'{shorten(node.label)}' fails", graph, node, failure)

    def _play_steered(
        self,
        name: str,
        graph: Graph,
        node: Node,
        results: Mapping[str, list[Result]],
        empty_at: str = "",
    ) -> Iterator[Rehearsal]:
        if time.monotonic() > self._deadline:
            yield Rehearsal(name, not_run=_OUT_OF_TIME)
        elif steered := steered_to(graph, node, self._made_up):
            outermost = self._graph.node(graph.loops[0]) if graph.around else node
            root = self._graph.nodes[way_to(self._graph, outermost or node)[0]]
            scenario = self._scenario(name, root, results=results)
            yield self.play(scenario, steered, is_lenient=True, empty_at=empty_at)

    def _scenario(self, name: str, root: Node | None, **more: Any) -> Scenario:
        invented = dict.fromkeys(self._missing_globals, SOMETHING)
        return Scenario(
            name=name, trigger=root.id if root else "", inputs=self._inputs, globals=invented, **more
        )

    def play(
        self,
        scenario: Scenario,
        steered: Mapping[tuple[str, ...], Graph] | None = None,
        *,
        is_lenient: bool = False,
        empty_at: str = "",
    ) -> Rehearsal:
        if unknown := scenario.unknown_steps(self._graph):
            return Rehearsal(
                scenario.name, unmet=[f"There is no step '{shorten(name)}'." for name in unknown]
            )

        def graph_at(loops: list[str]) -> Graph:
            return (steered or {}).get(tuple(loops)) or self._graph.at(loops)

        stand_ins = StandIns(
            catalog,
            self._graph,
            self._made_up,
            scenario.results,
            is_lenient=is_lenient,
            invents=bool(steered),
            empty_at=empty_at,
        )
        host = MemoryHost(stand_ins.types, scenario.now or timezone.now(), graph_at)
        inputs = scenario.inputs
        # If they are wrong, the manual trigger fails and says why.
        with suppress(InvalidInputs):
            inputs = checked_inputs(declared_parameters(self._graph), inputs)
        execution = Execution(workflow_id=uuid4(), triggered_by="rehearsal", trigger_node=scenario.trigger)
        execution.inputs_json, execution.sealed_inputs = protect_inputs(inputs, self._globals.redactor)
        shared = replace(self._globals, values={**self._globals.values, **scenario.globals})
        try:
            host.play(
                Claimed(execution, self._name, graph_at([]), [], shared, Authority.unlimited, {}),
                self._deadline,
            )
        except OutOfTime:
            return Rehearsal(scenario.name, not_run=_OUT_OF_TIME)
        return _judge(scenario, self._graph, [run.state for run in host.runs.values()], stand_ins)


def _reading(node: Node, broken: Sequence[str]) -> list[str]:
    """Those that read this step. Others may break only because the rest of the data is made up."""
    names = "|".join(re.escape(name) for name in (node.id, node.alias) if name)
    return [each for each in broken if re.search(rf"\{{\{{\s*(?:{names})[.\[]", each, re.IGNORECASE)]


def _judge(scenario: Scenario, graph: Graph, runs: Sequence[RunState], stand_ins: StandIns) -> Rehearsal:
    whole = runs[0]
    states: dict[str, list[StepState]] = defaultdict(list)
    for run in _in_item_order(runs):
        for step in run.steps:
            states[place_of(run.bus.graph, step.node)].append(step)
    steps, broken = [], []
    for place, _, node in places_in(graph):
        # In a loop, what went wrong for a later item must not hide behind an earlier one.
        details = sorted(
            (step.result.error if step.result else step.reason for step in states[place]),
            key=lambda text: not text.startswith(UNRESOLVED),
        )
        detail = shown(
            next(filter(None, details), "" if states[place] else "Its loop ran for no item."), whole.redactor
        )
        if not node.disabled:
            steps.append(
                RehearsedStep(place, node.label, [str(step.status) for step in states[place]], detail)
            )
        if detail.startswith(UNRESOLVED):
            broken.append(f"'{shorten(node.label)}': {detail}")
    rehearsal = Rehearsal(
        scenario.name,
        whole.execution.outcome,
        whole.execution.error_message,
        _last_steps(whole),
        steps,
        parse(whole.execution.return_json or "null"),
        broken,
        effects=stand_ins.effects,
    )
    # A scenario that expects a step to fail has taken note of why.
    expected = [
        f"'{shorten(each.label)}': " for each in steps if "Failed" in scenario.expect.statuses_of(each.place)
    ]
    return replace(
        rehearsal,
        broken_templates=[each for each in broken if not each.startswith(tuple(expected))],
        # A step that took another way has other effects too, which would say nothing new.
        unmet=list(_unmet(scenario.expect, rehearsal, stand_ins.calls))
        or list(differences(scenario.expect.effects, stand_ins.effects, Masker(whole.redactor))),
    )


def _in_item_order(runs: Sequence[RunState]) -> list[RunState]:
    """Items may begin in any order. A run always comes after the one that holds its loop."""
    paths: dict[object, tuple[int, ...]] = {}
    for each in (run.execution for run in runs):
        own = (each.parent_position or 0, each.parent_attempt or 0, each.item_index or 0)
        paths[each.pk] = (*paths.get(each.parent_id, ()), *own)
    return sorted(runs, key=lambda run: paths[run.execution.pk])


def _last_steps(run: RunState) -> list[str]:
    ran = {step.node.index for step in run.steps if step.status in WITH_RESULT}
    graph = run.bus.graph
    last = (index for index in sorted(ran) if not any(edge.target in ran for edge in graph.outgoing[index]))
    return [f"'{shorten(graph.nodes[index].label)}'" for index in last]


def _unmet(expect: Expectations, got: Rehearsal, calls: Mapping[str, int]) -> Iterator[str]:
    if expect.outcome and expect.outcome != got.outcome:
        yield f"The run should end {expect.outcome}, but ends {got.outcome}."
    statuses = {step.place: step.statuses for step in got.steps}
    for place, wanted_statuses in expect.steps.items():
        if difference := _difference(wanted_statuses, statuses.get(place, ())):
            yield f"'{shorten(place)}' should {difference}."
    for place, count in expect.calls.items():
        if calls.get(place, 0) != count:
            yield f"'{shorten(place)}' should be called {count} time(s), not {calls.get(place, 0)}."
    for name, expected in expect.return_data.items():
        if not _matches(value := (got.return_data or {}).get(name, MISSING), expected):
            found_text = "is missing" if value is MISSING else f"is {shorten(compact(value))}"
            wanted = shorten(compact(expected))
            yield f"The return value '{shorten(name)}' should be {wanted}, but {found_text}."


def _difference(expected: str | Sequence[str], found: Sequence[str]) -> str:
    if isinstance(expected, str):
        kinds = sorted(set(found)) or [str(Status.SKIPPED)]
        return "" if kinds == [expected] else f"be {expected}, but is {' and '.join(kinds)}"
    # A step that is disabled has no status.
    found = found or [str(Status.SKIPPED)] * len(expected)
    if len(found) != len(expected):
        return f"have {len(expected)} item(s), not {len(found)}"
    for index, (wanted, status) in enumerate(zip(expected, found, strict=True)):
        if wanted != status:
            return f"be {wanted} for item {index}, but is {status}"
    return ""


def _matches(value: Json, expected: Json) -> bool:
    """Expected text is compared with the text form. Anything else must be of the same type too."""
    if isinstance(expected, str):
        return value is not MISSING and to_text(value) == expected
    return _is_same(value, expected)


def _is_same(value: Json, other: Json) -> bool:
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys() and all(_is_same(value[key], other[key]) for key in value)
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(_is_same, value, other))
    # In Python, True equals 1.
    return isinstance(value, bool) == isinstance(other, bool) and bool(value == other)
