"""Pauses the steps of a debug run, and lets them go on."""

from collections.abc import Iterator, Mapping
from typing import Literal

from executions.debugging.overrides import override
from executions.engine.run_state import RunState
from executions.engine.step_state import StepState, shown_value
from executions.engine.surroundings import Debugging
from executions.masking.results import secret_overrides, without_sensitive
from executions.states import Status
from workflows.definition.bus import DataBus
from workflows.definition.graph import Node
from workflows.definition.sensitive import sensitive_of
from workflows.definition.templates import Reference, TemplateError
from workflows.definition.values import MISSING, Json, compact, to_text

ResumeMode = Literal["continue", "stepOver", "stop"]
_FALSE = ("", "false", "0", "no", "off")


class Breakpoints:
    def __init__(self, run: RunState, debugging: Debugging) -> None:
        self._run = run
        self._debugging = debugging
        self._paused = {step for step in run.steps if step.status is Status.PAUSED}

    @property
    def holds_a_step(self) -> bool:
        return any(step.status is Status.PAUSED for step in self._paused)

    def pauses(self, step: StepState) -> bool:
        run, node = self._run, step.node
        if not (self._debugging.is_stepping or (node.pauses and self._condition_holds(node))):
            return False
        step.status, step.started_at = Status.PAUSED, run.host.clock()
        step.paused_at = step.started_at
        step.reason = (
            "Paused for the next step." if self._debugging.is_stepping else "Paused at a breakpoint."
        )
        step.variables = compact(
            {
                str(reference)[2:-2]: shown_value(run.mask_operand(value, [reference]), run.redactor)
                for reference, value in _variables(run.bus, node)
            }
        )
        self._paused.add(step)
        run.touch(step)
        run.is_urgent = True
        return True

    def lets_go(self, resume: Mapping[str, Json]) -> StepState | None:
        run = self._run
        step, overrides = run.steps[int(resume["position"])], resume["overrides"]
        if step.status is not Status.PAUSED:
            return None
        self._paused.discard(step)
        override(run.bus, overrides)
        run.hide(secret_overrides(overrides, run.bus.graph))
        for template, value in overrides.items():
            # They are applied in this order again when the run is restored.
            self._debugging.overrides.pop(template, None)
            self._debugging.overrides[template] = value
        self._debugging.is_stepping = resume["mode"] == "stepOver"
        run.changes.fields["sealed_debugging"] = self._debugging.sealed()
        return step

    def _condition_holds(self, node: Node) -> bool:
        if not node.pause_condition:
            return True
        try:
            return to_text(self._run.bus.expand(node.pause_condition, node)).strip().lower() not in _FALSE
        except TemplateError:
            return True  # The pause lets a person see why.


def _variables(bus: DataBus, reader: Node) -> Iterator[tuple[Reference, Json]]:
    yield from ((Reference("manual", name), value) for name, value in bus.inputs.items())
    for node, whole in bus.ancestors(reader):
        name, result = node.alias or node.id, without_sensitive(whole, sensitive_of(node))
        fields = {
            "output": result.output,
            "success": result.success,
            "error": result.error or MISSING,
            "json": result.data,
            "items": result.items,
        }
        yield from (
            (Reference("step", name, key), value) for key, value in fields.items() if value is not MISSING
        )
        yield from ((Reference("step", name, "param", (key,)), value) for key, value in result.params.items())
    yield from ((Reference("globals", name), text) for name, text in bus.globals.items())
