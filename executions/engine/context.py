"""A step's context, as the engine gives it. It reads only finished results of the run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar
from uuid import UUID

from executions.activities.contract import Callee, ChildResult, Failure, StepContext, StepError
from executions.engine import children, descendants, relinking
from executions.engine.run_state import RunState
from nodepilot.core.errors import Forbidden
from workflows.definition import conditions
from workflows.definition.evaluation import Evaluation
from workflows.definition.graph import Node
from workflows.definition.templates import Placeholder
from workflows.definition.values import Json, StepResult, to_text
from workflows.models import WorkflowVersion
from workflows.uses import Use

T = TypeVar("T")
logger = logging.getLogger("executions.steps")


@dataclass(eq=False)
class Context(StepContext):
    _run: RunState
    _attempt: int
    _effect_began: Callable[[], bool]

    @property
    def effect_began(self) -> bool:
        return self._effect_began()

    @property
    def now(self) -> datetime:
        return self._run.host.clock()

    @property
    def loops(self) -> list[str]:
        return self._run.execution.loops

    def globals_at_publishing(self) -> Sequence[str]:
        version = WorkflowVersion.objects.filter(pk=self._run.execution.version_id)
        return self.query(version.values_list("known_globals", flat=True).first) or ()

    @property
    def plain_globals(self) -> Mapping[str, str]:
        stored = self._run.secrets.shared
        return {name: text for name, text in self.globals.items() if not stored.spans(text)}

    def ancestors(self) -> list[tuple[Node, StepResult]]:
        return self._run.bus.ancestors(self.node)

    def placeholders(self, text: str) -> list[Placeholder]:
        return self._run.bus.placeholders(text, self.node)

    def holds(self, condition: Json) -> bool:
        bus = self._run.bus
        evaluation = Evaluation(bus, self.node, self._run.mask_operand)
        return bool(evaluation.holds(conditions.parse(condition, bus.graph, "condition")))

    def hide(self, secret: str) -> None:
        self._run.hide([secret])

    def log(self, level: int, message: str) -> None:
        if not self._run.host.is_rehearsal:
            fields = {
                "run_id": self.run_id,
                "step_id": self.node.id,
                "workflow_id": self._run.execution.workflow_id,
            }
            logger.log(
                level, "run %s, step %r: %s", self.run_id, self.node.id, self.mask(message), extra=fields
            )

    def query(self, function: Callable[[], T]) -> T:
        return self._run.host.query(function)

    def require_right(self, use: Use, written: str = "") -> None:
        authority = self._run.authority()
        try:
            if not authority.has_approved(use):
                self.query(lambda: authority.require(use, written))
        except Forbidden as error:
            raise StepError(str(error), Failure.PERMANENT) from None

    def find_workflow(self, name_or_id: str) -> Callee:
        return self.query(
            lambda: children.find_callee(self._run.execution, name_or_id, self._run.authority())
        )

    def own_body(self) -> Callee:
        return children.body_of(self._run.execution)

    def reserve_runs(self, callee: Callee, count: int) -> None:
        if not self._run.host.is_rehearsal:
            descendants.reserve(self._run.execution, callee, count, self.query)

    def earlier_items(self, callee: Callee, items: Sequence[Json]) -> Mapping[int, UUID]:
        run = self._run
        if not run.execution.resumes_id:
            return {}
        call, texts = relinking.Call(run.execution, self.node.index, self._attempt), [*map(to_text, items)]
        digests = [{*map(children.digest_of, (text, run.secrets.at_start.mask(text)))} for text in texts]
        matched, gone = self.query(partial(relinking.match_items, call, callee.workflow_id, digests))
        if gone and self.state is None:
            unmatched = {text for index, text in enumerate(texts) if index not in matched}
            if unmatched - self._items_listed_before() and (
                run_id := self.query(partial(relinking.first_that_acted, call, gone, run.host.types))
            ):
                raise StepError(
                    f"The items are not what they were: that of run {run_id} has had an effect and is gone, "
                    "and a new one may be the same in another form. No item was started. Keep the items as "
                    "they were, or leave some out, and retry again.",
                    Failure.PERMANENT,
                )
        return matched

    def _items_listed_before(self) -> set[str]:
        """With those that never started."""
        tries = self._run.past[self.node.id].tries if self.node.id in self._run.past else []
        listed = (self._run.earlier_result(each).params.get("results") for each in tries)
        return {to_text(one["item"]) for results in listed if isinstance(results, list) for one in results}

    def child_results(self) -> list[ChildResult]:
        secrets: set[str] = set()
        results = self._run.host.child_results(self.run_id, self.node.index, self._attempt, secrets)
        self._run.hide(secrets)
        return results
