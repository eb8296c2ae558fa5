"""A host for runs that keeps them in memory, enters steps one at a time, and skips every wait."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from executions.activities.contract import ChildResult
from executions.engine.children import open_result
from executions.engine.large.results import ResultCache
from executions.engine.large.turns import Turns
from executions.engine.run import Run
from executions.engine.storage.changes import Changes
from executions.engine.storage.claiming import Claimed, Message
from executions.engine.surroundings import Layer
from executions.engine.threads import MustWait
from executions.models import Execution, Signal
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph

T = TypeVar("T")


class OutOfTime(Exception):
    pass


class MemoryHost:
    is_rehearsal = True

    def __init__(
        self, types: Mapping[str, NodeType], now: datetime, graph_at: Callable[[list[str]], Graph]
    ) -> None:
        self.types = types
        self.clock: Callable[[], datetime] = lambda: self._now
        self.lease_id = uuid.uuid4()
        self.turns, self.result_cache = Turns(), ResultCache(self.query)
        self.runs: dict[uuid.UUID, Run] = {}
        self._now = now
        self._graph_at = graph_at
        self._live: dict[uuid.UUID, Claimed] = {}
        self._children: dict[tuple[object, ...], list[Execution]] = {}
        self._due: deque[Callable[[], None]] = deque()

    def play(self, claimed: Claimed, deadline: float) -> None:
        """Until every run has ended, or `time.monotonic()` passes the deadline."""
        self._begin(claimed)
        while self._live:
            if time.monotonic() > deadline:
                raise OutOfTime
            if self._due:
                self._due.popleft()()
                continue
            alarms = {run: when for each in self._live if (when := (run := self.runs[each]).next_alarm)}
            first = min(alarms, key=alarms.__getitem__)
            self._now = max(self._now, alarms[first])
            self.post(first, first.ring_alarms)

    def launch(self, entry: Callable[[], None], lane: str, must_wait: MustWait | None = None) -> None:
        self._due.append(entry)

    def post(self, run: Run, action: Callable[[], None]) -> None:
        if run.is_leaving:
            return
        action()
        run.advance()
        changes, run.state.changes = run.state.changes, Changes(run.execution)
        for name, value in changes.fields.items():
            setattr(run.execution, name, value)
        for child in changes.new_children:
            self._children.setdefault((run.id, child.parent_position, child.parent_attempt), []).append(child)
            self._begin(self._body(run, child))
        for step in changes.cancel_children_of:
            for child in self._children.get((run.id, *step), ()):
                self._send(
                    Message(uuid.uuid4(), child.pk, Signal.Kind.CANCEL, "The loop no longer waits for it.")
                )
        for proceed in changes.after_commit:
            proceed()
        if changes.ends:
            self._end(run.execution)

    def query(self, function: Callable[[], T]) -> T:
        return function()

    def confirm_lease(self) -> None:
        pass

    def child_results(
        self, run_id: uuid.UUID, position: int, attempt: int, secrets: set[str]
    ) -> list[ChildResult]:
        return [_result_of(child) for child in self._children.get((run_id, position, attempt), ())]

    def _begin(self, claimed: Claimed) -> None:
        claimed.execution.admitted_at = self._now
        run = self.runs[claimed.execution.pk] = Run(claimed, self, self.post)
        self._live[run.id] = claimed
        self._due.append(partial(self.post, run, run.begin))

    def _body(self, parent: Run, child: Execution) -> Claimed:
        claimed = self._live[parent.id]
        *around, own = claimed.layers
        results = {step.node.id: step.result for step in parent.state.steps if step.result}
        layers = [*around, own.with_run(parent.execution, results, set()), Layer()]
        return replace(claimed, execution=child, graph=self._graph_at(child.loops), layers=layers)

    def _end(self, ended: Execution) -> None:
        del self._live[ended.pk]
        if ended.parent_id:
            caller = (ended.parent_position, ended.parent_attempt)
            result = _result_of(ended)
            self._send(Message(uuid.uuid4(), ended.parent_id, Signal.Kind.CHILD_ENDED, "", result, caller))

    def _send(self, message: Message) -> None:
        run = self.runs[message.run_id]
        self._due.append(partial(self.post, run, partial(run.receive, message)))


def _result_of(child: Execution) -> ChildResult:
    ending = (child.status, child.outcome, child.error_message)
    return open_result(
        (child.pk, child.item_index, *ending, child.return_json, child.sealed_return, False), set()
    )
