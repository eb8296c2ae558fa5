"""The data of one run in a driver's memory. Only the driver's thread changes it."""

import heapq
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Protocol, TypeVar
from uuid import UUID

from executions.activities.contract import ChildResult
from executions.connectors.stopping import StopToken
from executions.engine.large.results import Place, ResultCache, large_result
from executions.engine.large.turns import Turns
from executions.engine.resuming import Try
from executions.engine.step_state import StepState, from_row, stored_result, to_row
from executions.engine.storage.changes import Changes
from executions.engine.storage.claiming import Claimed
from executions.engine.surroundings import Override, bus_for, learn_at_start
from executions.engine.threads import MustWait
from executions.masking.family import Secrets
from executions.models import Execution
from nodepilot.core.redaction import MASK
from workflows.definition import firing
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Node
from workflows.definition.sensitive import is_secret_by_place
from workflows.definition.templates import Reference
from workflows.definition.values import Json, StepResult

T = TypeVar("T")
Action = Callable[[], None]

THE_RUN = -1


class Host(Protocol):
    """What a run needs from its driver."""

    types: Mapping[str, NodeType]
    clock: Callable[[], datetime]
    lease_id: UUID
    turns: Turns
    result_cache: ResultCache
    is_rehearsal: bool
    """Then steps write neither once-keys nor log lines."""

    def launch(self, entry: Callable[[], None], lane: str, must_wait: MustWait | None = None) -> None: ...

    def query(self, function: Callable[[], T]) -> T: ...

    def confirm_lease(self) -> None: ...

    def child_results(
        self, run_id: UUID, position: int, attempt: int, secrets: set[str]
    ) -> list[ChildResult]:
        """Adds the secrets in their return data to `secrets`."""


class RunState:
    def __init__(
        self, claimed: Claimed, host: Host, post: Callable[[Action], None], override: Override
    ) -> None:
        """`post` has the driver's thread do something to the run."""
        self.host, self.post = host, post
        self.execution = execution = claimed.execution
        self.id = execution.pk
        self.authority, self.past = claimed.authority, claimed.past
        self.changes = Changes(execution)
        self.is_urgent = False
        """Someone waits for the changes, or losing them in a crash would cost something."""
        self.has_acted = False
        """The changes hold the outcome of an effect."""
        self.bytes_changed = 0
        """Roughly, in its steps' outcomes since the last commit."""
        self.dropped = StopToken()
        self.stored_inputs: set[UUID] = set()
        """The shared inputs that it has stored for its children."""
        self.has_started_children = self.has_large_results = False
        self.alarms: list[tuple[datetime, int]] = []
        """A heap of times, each with a step's position or THE_RUN."""
        self.secrets = Secrets(claimed.family, claimed.globals.redactor)
        self.redactor = self.secrets.redactor

        graph = claimed.graph
        secrets: set[str] = set()
        stored = {
            row.position: from_row(
                row, graph.nodes[row.position], secrets, place and self.large_result(place)
            )
            for row, place in claimed.rows
        }
        self.steps = [stored.get(node.index) or StepState(node) for node in graph.nodes]
        self._changed = {step.node.index for step in self.steps if step.node.index not in stored}
        *around, own = (layer.with_large(self.large_result) for layer in claimed.layers)
        for node in graph.manual_triggers if own.shared else ():
            self.steps[node.index].shared_inputs = own.shared
        results = {step.node.id: step.result for step in stored.values() if step.result}
        layers = [*around, own.with_run(execution, results, secrets)]
        self.bus = bus_for(graph, layers, claimed.globals, host.types, claimed.workflow_name, override)
        learn_at_start(self.secrets, graph, layers)

    def large_result(self, place: Place, **known: Json) -> StepResult:
        self.has_large_results = True
        return large_result(self.host.result_cache, place, self.secrets.learn, **known)

    def earlier_result(self, done: Try) -> StepResult:
        return self.large_result(done.place) if done.place else stored_result(done.row, set())

    def was_fired(self, node: Node) -> bool:
        is_tested = node.is_trigger and self.execution.mode == Execution.Mode.TEST
        return is_tested or firing.was_fired(node, self.bus.graph, self.execution.trigger_node)

    def hide(self, secrets: Iterable[str]) -> None:
        """Safe to call from a step's thread."""
        self.secrets.learn(secrets)

    def mask_operand(self, value: Json, sources: list[Reference]) -> Json:
        """A value that a condition compared or the debugger lists, as people may see it."""
        if any(is_secret_by_place(each, self.bus.graph, is_text=isinstance(value, str)) for each in sources):
            return MASK
        return self.redactor.mask_json(value)

    def touch(self, step: StepState) -> None:
        self._changed.add(step.node.index)

    def commit_then(self, proceed: Callable[[], None]) -> None:
        self.is_urgent = True
        self.changes.after_commit.append(proceed)

    def set_alarm(self, when: datetime, step: StepState | None = None) -> None:
        heapq.heappush(self.alarms, (when, step.node.index if step else THE_RUN))

    @property
    def has_changes(self) -> bool:
        return bool(self._changed or self.is_urgent or self.changes.fields or self.changes.consumed_signals)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes(self.execution)
        for step in (self.steps[index] for index in self._changed):
            rows = changes.steps_with_input if step.input_changed else changes.steps
            rows.append(to_row(step, self.id, self.redactor))
            step.input_changed = False
        changes.secrets = self.secrets.take_unsaved()
        if changes.secrets or (changes.ends and self._may_end_its_family):
            changes.family = self.secrets.family
        self._changed, self.bytes_changed = set(), 0
        self.is_urgent = self.has_acted = False
        return changes

    @property
    def _may_end_its_family(self) -> bool:
        run = self.execution
        return run.is_detached if run.parent_id else self.has_started_children or run.epoch > 1
