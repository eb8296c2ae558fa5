"""A step in a driver's memory, and its row in the database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any
from uuid import UUID

from executions.activities.contract import ChildResult, Done, Failed
from executions.engine.shared_inputs import Shared, opened
from executions.masking.named import FieldRedactor
from executions.masking.results import masked_result, without_sensitive
from executions.masking.sealing import seal_with, unseal_with
from executions.models import Step
from executions.states import UNDER_WAY, WITH_RESULT, Status
from nodepilot.core.crypto import unseal
from nodepilot.core.fields import storable
from nodepilot.core.redaction import MASK, Redactor
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.sensitive import Sensitive, sensitive_of
from workflows.definition.values import MISSING, Json, StepResult, compact, indented, parse, to_text

MOST_SHOWN_CHARACTERS = 10_000
MOST_SHOWN_WARNINGS = 200
_BLANK_ROW = {each.attname: each.get_default() for each in Step._meta.fields}


@dataclass(frozen=True)
class StepInput:
    """A step's settings with the templates expanded. They hold for one attempt."""

    config: dict[str, Json]
    target: str
    credential_id: str


@dataclass(frozen=True)
class Skipped:
    """The engine's own outcome for a step that the planner chose but that is not to run."""

    reason: str


@dataclass(frozen=True)
class Busy:
    """Another step holds the once-key. This one tries again after a pause, which costs it no attempt."""

    reason: str


@dataclass(frozen=True)
class Prepared:
    """A large result's columns, worked out on its step's thread. They hold until another secret is known."""

    result: StepResult
    secret_count: int
    columns: dict[str, str]
    secrets: set[str]
    """Those that it holds."""


@dataclass(frozen=True)
class Form:
    """How a result is stored."""

    sensitive: Sensitive = False
    shared: Shared | None = None
    """The inputs that it points to in place of repeating them."""
    data_starts_at: int | None = None


class Phase(Enum):
    """Where a Running step is within its attempt."""

    WORKING = auto()
    """The attempt's first entry is due or under way."""
    WAITING = auto()
    """The attempt returned a Wait. This lasts while the step is entered again."""
    BACKING_OFF = auto()
    """The next attempt begins at `wake_at`."""
    LOOKING_UP = auto()
    """Its `once.lookup` checks whether the effect happened after all, despite the failure in `doubted`."""


@dataclass(eq=False)
class StepState:
    node: Node
    status: Status = Status.PENDING
    reason: str = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None
    attempt: int = 0
    failed_attempts: list[dict[str, Json]] = field(default_factory=list)
    result: StepResult | None = None
    prepared: Prepared | None = None
    shared_inputs: Shared | None = None
    """For a manual trigger, whose result would repeat them for every item."""
    trace: str = ""
    warnings: Sequence[str] = ()
    error_line: int | None = None
    is_partial: bool = False

    phase: Phase = Phase.WORKING
    input: StepInput | None = None
    config: NodeConfig | None = None
    machine: tuple[str, UUID] | None = None
    """The name and id of the registered machine that its target turned out to be."""
    deadline: datetime | None = None
    in_doubt: bool = False
    saved: Json = None
    wake_at: datetime | None = None
    """When a Wait ends, or the pause before the next attempt."""
    awaited_event: str = ""
    paused_at: datetime | None = None
    variables: str = ""

    doubted: Failed | None = None
    inbox: dict[UUID, ChildResult | None] = field(default_factory=dict)
    """The signals that it has yet to act on: a child's end, or None for its event."""
    memo: dict[str, Any] = field(default_factory=dict)
    input_changed: bool = False
    sensitive: Sensitive = field(init=False)

    def __post_init__(self) -> None:
        self.sensitive = sensitive_of(self.node)

    def begin(self, now: datetime) -> None:
        self.status, self.reason, self.started_at, self.attempt = Status.RUNNING, "", now, 1

    def keep(self, outcome: Done | Failed) -> None:
        self.result = result_of(outcome)
        self.trace, self.warnings = outcome.trace, outcome.warnings
        self.error_line = outcome.line if isinstance(outcome, Failed) else None

    def end_attempt(self) -> None:
        # Only a waiting step's row keeps its sealed input.
        self.input_changed |= self.phase is Phase.WAITING
        self.phase, self.in_doubt = Phase.WORKING, False
        self.saved = self.wake_at = self.deadline = self.doubted = None
        self.memo = {}


def result_of(outcome: Done | Failed) -> StepResult:
    return StepResult(
        isinstance(outcome, Done),
        outcome.output,
        outcome.error,
        dict(outcome.params),
        outcome.data,
        outcome.items,
        dict(outcome.withheld),
    )


def to_row(step: StepState, execution_id: UUID, redactor: Redactor) -> dict[str, Any]:
    """Every column of Step. Those of the input are filled only if `input_changed`: a loop's can be large."""
    node, sensitive = step.node, step.sensitive
    row = _BLANK_ROW | {
        # For a new row. Random ids would scatter a run's steps over the whole index.
        "id": UUID(int=execution_id.int ^ (node.index + 1)),
        "execution_id": execution_id,
        "position": node.index,
        "node_id": node.id,
        "name": node.label,
        "type": node.type,
        "alias": node.alias,
        "status": step.status.value,
        "reason": shown(step.reason, redactor),
        "started_at": step.started_at,
        "completed_at": step.completed_at,
        "attempt_count": step.attempt,
        "failed_attempts_json": attempts_json(step.failed_attempts, redactor) if step.failed_attempts else "",
        "trace": MASK if step.trace and sensitive is True else shown(step.trace, redactor),
        "warnings_json": compact(_shown_warnings(step.warnings, redactor)) if step.warnings else "",
        "error_line": step.error_line,
        "is_partial": step.is_partial,
        "in_doubt": step.in_doubt,
        "wake_at": step.wake_at,
        "paused_at": step.paused_at,
        "variables_json": step.variables and compact(redactor.mask_json(parse(step.variables))),
    }
    if step.input and step.input_changed:
        found: set[str] = set()
        row["target"] = shown(step.input.target, redactor, found)
        if step.machine:
            row["target"], row["machine_id"] = step.machine
        row["input_json"] = compact(shown_value(step.input.config, redactor, found))
        if step.phase is Phase.WAITING:
            row["sealed_input"] = seal_with(vars(step.input), found)
    if step.phase is Phase.WAITING:
        found = set()
        redactor.mask_json(step.saved, found)
        wait = [step.saved, step.deadline and step.deadline.isoformat()]
        row["sealed_wait"] = seal_with([*wait, step.awaited_event] if step.awaited_event else wait, found)
    early, step.prepared = step.prepared, None
    if (
        early
        and step.status in WITH_RESULT
        and (early.result, early.secret_count) == (step.result, redactor.count)
    ):
        row |= early.columns
    elif step.result:
        row |= result_columns(step.result, step.status, Form(sensitive, step.shared_inputs), redactor, set())
    return row


def attempts_json(attempts: list[dict[str, Json]], redactor: Redactor) -> str:
    return compact([attempt | {"error": redactor.mask(attempt["error"])} for attempt in attempts])


def result_columns(
    result: StepResult, status: Status, form: Form, redactor: Redactor, found: set[str]
) -> dict[str, str]:
    """Adds the secrets in it to `found`."""
    sensitive, shared = form.sensitive, form.shared
    left = without_sensitive(result, sensitive)
    columns = {"output": shown(left.output, redactor, found), "error": shown(left.error, redactor, found)}
    params = _cut_strings(redactor.mask_json(left.params, found))
    if sensitive:
        redactor.mask_json([result.output, result.error, result.params], found)
    whole = {"output": result.output, "error": result.error, "params": result.params}
    for name, typed in (("data", result.data), ("items", result.items)):
        if typed is not MISSING:
            whole[name] = typed
            if not redactor.is_empty:
                redactor.mask_json(typed, found)
    if result.withheld:
        whole["withheld"] = result.withheld
    differs = whole != columns | {"params": params}
    if shared and result.success and (names := shared.names_among(result.params)):
        own = result.params | dict.fromkeys(names)
        columns["sealed_result"] = seal_with(
            {"params": own}, found, sensitive=sensitive, shared=[shared.id.hex, names]
        )
        params |= {name: _cut(to_text(params[name])) for name in names if isinstance(params.get(name), dict)}
    elif form.data_starts_at:
        del whole["data"]
        columns["sealed_result"] = seal_with(whole, found, sensitive=sensitive, data_at=form.data_starts_at)
    elif differs if status in WITH_RESULT else result.success:
        columns["sealed_result"] = seal_with(whole, found, sensitive=sensitive)
    return columns | {"params_json": compact(params) if params else ""}


def _shown_warnings(warnings: Sequence[str], redactor: Redactor) -> list[str]:
    first = [shown(text, redactor) for text in warnings[:MOST_SHOWN_WARNINGS]]
    return first + [f"…(cut for display; {len(warnings):,} warnings in all)"] * (len(warnings) > len(first))


def from_row(row: Step, node: Node, secrets: set[str], large: StepResult | None = None) -> StepState:
    """Adds the secrets that the row's values hold to `secrets`. `large` is a result that the row lacks."""
    step = StepState(
        node,
        Status(row.status),
        row.reason,
        row.started_at,
        row.completed_at,
        row.attempt_count,
        parse(row.failed_attempts_json or "[]"),
        machine=(row.target, row.machine_id) if row.machine_id else None,
        is_partial=row.is_partial,
        in_doubt=row.in_doubt,
        wake_at=row.wake_at,
        paused_at=row.paused_at,
        variables=row.variables_json,
    )
    if step.status in WITH_RESULT:
        step.result = large or stored_result(row, secrets)
    elif step.status in UNDER_WAY and row.sealed_wait:
        step.input = StepInput(**unseal_with(row.sealed_input, secrets))
        step.saved, deadline, *event = unseal_with(row.sealed_wait, secrets)
        step.phase, step.awaited_event = Phase.WAITING, "".join(event)
        step.deadline = deadline and datetime.fromisoformat(deadline)
    elif step.wake_at:
        step.phase = Phase.BACKING_OFF
    return step


def stored_result(row: Step, secrets: set[str]) -> StepResult:
    return result_and_form(row, secrets)[0]


def result_and_form(row: Step, secrets: set[str]) -> tuple[StepResult, Form]:
    success = row.status == Status.SUCCEEDED
    if not row.sealed_result:
        return StepResult(success, row.output, row.error, parse(row.params_json or "{}")), Form()
    content = unseal(row.sealed_result)
    secrets.update(content["secrets"])
    parts, sensitive = content["value"], content.get("sensitive", False)
    if start := content.get("data_at"):
        parts["data"] = parse(parts["output"][start:])
    if "shared" not in content:
        return StepResult(success, **parts), Form(sensitive, data_starts_at=start)
    shared_id, names = content["shared"]
    shared = opened(UUID(shared_id))
    params = parts["params"] | {name: shared.values[name] for name in names}
    return StepResult(success, indented(params), params=params), Form(sensitive, shared)


def readable_result(row: Step, redactor: Redactor) -> StepResult:
    """Whole, where the row's own columns are cut, and yet masked as they are."""
    secrets: set[str] = set()
    result, form = result_and_form(row, secrets)
    return masked_result(result, form.sensitive, FieldRedactor(secrets, [redactor]))


def shown(text: str, redactor: Redactor, found: set[str] | None = None) -> str:
    """Masked first, so that cutting cannot leave half a secret."""
    return storable(_cut(redactor.mask(text, found))) if text else ""


def _cut(text: str) -> str:
    if len(text) <= MOST_SHOWN_CHARACTERS:
        return text
    return f"{text[:MOST_SHOWN_CHARACTERS]}…(cut for display; {len(text):,} characters in all)"


def is_cut(value: Json) -> bool:
    """Whether a stored value, or a part of it, is only the beginning of the real one."""
    if isinstance(value, dict):
        return any(map(is_cut, value.values()))
    return isinstance(value, str) and value.startswith("…(cut for display; ", MOST_SHOWN_CHARACTERS)


def shown_value(value: Json, redactor: Redactor, found: set[str] | None = None) -> Json:
    return _cut_strings(redactor.mask_json(value, found))


def _cut_strings(value: Json) -> Json:
    if isinstance(value, str):
        return _cut(value)
    if isinstance(value, dict):
        return {key: _cut_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return value if len(text := compact(value)) <= MOST_SHOWN_CHARACTERS else _cut(text)
    return value
