"""One call of an activity's `run`, on a thread of its own. This is the step's context."""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, TypeVar
from uuid import UUID

from django.conf import settings

from executions.activities.contract import (
    Activity,
    Callee,
    ChildResult,
    Done,
    Failed,
    Failure,
    Outcome,
    StepError,
    Wait,
)
from executions.connectors.stopping import Stopped, StopToken
from executions.engine import children
from executions.engine.once import Busy, check_key
from executions.engine.preparing import within_limit
from executions.engine.step_state import Skipped, StepState, result_of
from executions.masking.results import secrets_of
from nodepilot.core.errors import Forbidden
from nodepilot.core.redaction import MASK
from workflows.definition import conditions
from workflows.definition.evaluation import Evaluation
from workflows.definition.graph import Graph, Node
from workflows.definition.sensitive import sensitive_of
from workflows.definition.templates import Placeholder, TemplateError
from workflows.definition.values import Json, StepResult
from workflows.models import WorkflowVersion
from workflows.uses import Use

if TYPE_CHECKING:
    from executions.engine.run import Run

T = TypeVar("T")
logger = logging.getLogger("executions.steps")


class StopCause(Enum):
    TIMEOUT = auto()
    CANCEL = auto()
    HANDOVER = auto()


class Entry:
    """Changes to the run are posted to the driver's thread; only finished results are read from here."""

    def __init__(self, run: "Run", step: StepState, activity: Activity) -> None:
        assert step.input is not None
        self.step = step
        self.run_id = run.id
        self.node = step.node
        self.target = step.input.target
        self.credential_id = step.input.credential_id
        self.state = step.saved
        self.memo = step.memo
        self.signal_ids = list(step.ended_children)
        self.ended_children: Sequence[ChildResult] = list(step.ended_children.values())
        self.result_limit: int = settings.NODEPILOT_RESULT_LIMIT_BYTES
        self.stop = StopToken()
        self.lease_id = run.host.lease_id
        self.stop_cause: StopCause | None = None
        self.alarm_at: datetime | None = None
        """When it times out or, once it was told to stop, when the run goes on without it."""
        self.is_queued = False
        self.effect_began = False
        self.once_key = step.config.once.key if step.config and step.config.once else ""
        self.doubted = step.doubted
        self.remark = ""
        """Shown as the finished step's reason."""
        self._checks_key = bool(self.once_key) and not step.is_waiting and not run.host.is_rehearsal
        self.was_fired = run.was_fired(step.node)
        self._run = run
        self._activity = activity
        self._config = step.config
        self._attempt = step.attempt

    def __call__(self) -> None:
        outcome = self._outcome()
        if isinstance(outcome, Done | Failed):
            self._run.hide(
                secrets_of(result_of(outcome), sensitive_of(self.node), self._activity.output_types)
            )
        self._run.host.post(self._run, lambda: self._run.steps.returned(self, outcome))

    def _outcome(self) -> Outcome | Skipped | Busy | None:
        """None if the activity gave up because it was told to."""
        try:
            once = self._config.once if self._checks_key and self._config else None
            if once and (instead := check_key(self, self._run, once)):
                return instead
            if not (self._activity.announces_effect or self._activity.reads_only(self._config)):
                self.before_effect()
            outcome = self._activity.run(self._config, self)
            if not isinstance(outcome, Done | Failed | Wait):
                raise TypeError(f"run returned {type(outcome).__name__}, not Done, Failed or Wait")
            if isinstance(outcome, Wait) or self._activity.republishes:
                return outcome
            return within_limit(outcome, self.result_limit)
        except Stopped:
            return None
        except StepError as error:
            return Failed(str(error), error.kind)
        except (TemplateError, conditions.InvalidCondition) as error:
            return Failed(str(error), Failure.PERMANENT)
        except BaseException as error:
            self.log(logging.ERROR, traceback.format_exc())
            kind = Failure.UNKNOWN if self.effect_began else Failure.TRANSIENT
            return Failed(f"Unexpected {type(error).__name__}: {error}", kind)

    @property
    def now(self) -> datetime:
        return self._run.host.clock()

    @property
    def graph(self) -> Graph:
        return self._run.bus.graph

    @property
    def loops(self) -> list[str]:
        return self._run.execution.loops

    @property
    def inputs(self) -> Mapping[str, Json]:
        return self._run.bus.inputs

    @property
    def globals(self) -> Mapping[str, str]:
        return self._run.bus.globals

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

    def mask(self, text: str) -> str:
        return self._run.redactor.mask(text)

    def hide(self, secret: str) -> None:
        self._run.hide([secret])

    def log(self, level: int, message: str) -> None:
        if not self._run.host.is_rehearsal:
            fields = {
                "run_id": self.run_id,
                "step_id": self.node.id,
                "workflow_id": self._run.execution.workflow_id,
            }
            # A sensitive step's values are only known once it has ended.
            line = MASK if sensitive_of(self.node) and self.node.type == "log" else self.mask(message)
            logger.log(level, "run %s, step %r: %s", self.run_id, self.node.id, line, extra=fields)

    def show_target(self, name: str, machine_id: UUID) -> None:
        def note() -> None:
            self.step.machine, self.step.input_changed = (name, machine_id), True
            self._run.touch(self.step)

        self._run.host.post(self._run, note)

    @contextmanager
    def queued(self, reason: str) -> Iterator[None]:
        self._run.host.post(self._run, lambda: self._run.steps.queue_changed(self, reason))
        try:
            yield
        finally:
            self._run.host.post(self._run, lambda: self._run.steps.queue_changed(self, ""))

    def before_effect(self) -> None:
        if not self.effect_began:
            self._wait_for(partial(self._run.steps.announce_effect, self))
        self.stop.check()
        self._run.host.confirm_lease()
        self.stop.check()
        self.effect_began = True

    def await_commit(self) -> None:
        """Returns when all that the run has changed so far is stored."""
        self._wait_for(self._run.commit_then)
        self.stop.check()

    def _wait_for(self, ask: Callable[[Callable[[], None]], None]) -> None:
        answered = threading.Event()
        self._run.host.post(self._run, partial(ask, answered.set))
        with self.stop.calling(answered.set):
            answered.wait()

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

    def child_results(self) -> list[ChildResult]:
        return self._run.host.child_results(self._run, self.node.index, self._attempt)
