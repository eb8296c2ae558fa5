"""What a run has changed since its last commit, and how a group of such changes is written."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from executions.engine.children import children_of
from executions.engine.large.turns import LARGE_BYTES
from executions.engine.relinking import keep_whole, link_children
from executions.engine.storage import doorbell, lifecycle
from executions.masking.family import Family
from executions.masking.sweeps import FamilyChanges, after_changes
from executions.models import DriverLease, Execution, Signal, Step
from nodepilot.core import quick_sql

_STATE_COLUMNS = (
    "status",
    "reason",
    "started_at",
    "completed_at",
    "attempt_count",
    "failed_attempts_json",
    "output",
    "error",
    "params_json",
    "trace",
    "warnings_json",
    "error_line",
    "is_partial",
    "in_doubt",
    "wake_at",
    "paused_at",
    "variables_json",
    "sealed_wait",
    "sealed_result",
)
_SET_RESULT = f"UPDATE {Step._meta.db_table} SET sealed_result = %s WHERE execution_id = %s AND position = %s"
_INPUT_COLUMNS = ("target", "machine_id", "input_json", "sealed_input")


@dataclass(eq=False)
class Changes:
    """Committed whole or not at all. Committing them twice does no harm."""

    execution: Execution
    fields: dict[str, object] = field(default_factory=dict)
    steps: list[quick_sql.Row] = field(default_factory=list)
    steps_with_input: list[quick_sql.Row] = field(default_factory=list)
    new_children: list[Execution] = field(default_factory=list)
    plain_digests: dict[UUID, str] = field(default_factory=dict)
    """Of the new children's items with nothing masked, as a run from before a global was secret has them."""
    cancel_children_of: list[tuple[int, int]] = field(default_factory=list)
    """The position and attempt of steps whose children are no longer wanted."""
    writes: list[Callable[[], None]] = field(default_factory=list)
    """More for the same transaction, such as how a step leaves its once-key. Each is safe to repeat."""
    consumed_signals: list[UUID] = field(default_factory=list)
    after_commit: list[Callable[[], None]] = field(default_factory=list)
    family: Family | None = None
    """Set if it has learned secrets, or ends and may have relatives."""
    secrets: set[str] = field(default_factory=set)

    @property
    def releases(self) -> bool:
        return "owner" in self.fields

    @property
    def ends(self) -> bool:
        return "completed_at" in self.fields

    @property
    def new_items(self) -> list[Execution]:
        """The new runs of inline bodies, which need no admission, unless a retry has yet to link them."""
        return [] if self.execution.resumes_id else [child for child in self.new_children if child.scope]

    @property
    def has_unowned_children(self) -> bool:
        return any(not child.owner_id for child in self.new_children)


@transaction.atomic
def write(lease_id: UUID, group: Sequence[Changes], told_directly: Set[UUID]) -> list[Changes]:
    """Returns those that were fenced off, because this driver no longer owns their run.

    The caller itself passes their children's ends on to the runs in `told_directly`.
    """
    if connection.vendor == "postgresql" and any(c.owner_id for each in group for c in each.new_children):
        # Their foreign key needs this lock at the end. A reaper that got it first would wait for the runs'.
        quick_sql.execute(f"SELECT FROM {DriverLease._meta.db_table} WHERE id = %s FOR KEY SHARE", lease_id)
    locked = _lock([each.execution.pk for each in group])
    epochs = {pk: epoch for pk, owner, epoch in locked if owner == lease_id}
    fenced = [each for each in group if epochs.get(each.execution.pk) != each.execution.epoch]
    group = [each for each in group if each not in fenced]

    _upsert([row for each in group for row in each.steps], _STATE_COLUMNS)
    _upsert([row for each in group for row in each.steps_with_input], _STATE_COLUMNS + _INPUT_COLUMNS)
    finished: list[Execution] = []
    for each in group:
        for write_more in each.writes:
            write_more()
        if each.execution.resumes_id and each.new_children:
            finished += link_children(each.execution, each.new_children, each.plain_digests)
    if new_children := [child for each in group for child in each.new_children]:
        quick_sql.insert_missing(new_children)
        keep_whole(finished)
    if consumed := [signal for each in group for signal in each.consumed_signals]:
        quick_sql.delete(Signal, consumed)
    quick_sql.update(Execution, {each.execution.pk: each.fields for each in group if each.fields})
    for each in group:
        for position, attempt in each.cancel_children_of:
            unwanted = children_of(each.execution.pk, position, attempt)
            lifecycle.cancel_runs(unwanted, "The step that called it no longer waits for it.")
    _share_secrets(group)
    ended = [each.execution for each in group if each.ends]
    has_signalled = lifecycle.tell_parents(ended)
    has_news = has_signalled and any(run.parent_id and run.parent_id not in told_directly for run in ended)
    if has_news or any(each.has_unowned_children or (each.releases and not each.ends) for each in group):
        doorbell.ring()
    return fenced


def _share_secrets(group: Sequence[Changes]) -> None:
    families: dict[Family, FamilyChanges] = defaultdict(FamilyChanges)
    for each in group:
        if each.family:
            news, run = families[each.family], each.execution
            news.secrets |= each.secrets
            news.learners += [run.pk] if each.secrets else []
            news.head_ended |= each.ends and not run.parent_id
            news.detached_ended |= each.ends and run.is_detached
    # In one order, so that two drivers do not wait for each other.
    for family in sorted(families, key=lambda family: str(family.key)):
        after_changes(family, families[family])


@quick_sql.compiled
def _lock(run_ids: list[UUID]) -> QuerySet[Execution, Any]:
    # By key alone: the index on the owner holds an entry for each run that the driver has ever had.
    return (
        Execution.objects.filter(pk__in=run_ids)
        .select_for_update(no_key=True)
        .values_list("pk", "owner", "epoch")
    )


def _upsert(rows: list[quick_sql.Row], columns: tuple[str, ...]) -> None:
    # A large result goes by itself, since a batch is copied several times on its way.
    light = [row if len(row["sealed_result"]) < LARGE_BYTES else {**row, "sealed_result": ""} for row in rows]
    quick_sql.upsert(Step, light, ["execution_id", "position"], columns)
    for row, stored in zip(rows, light, strict=True):
        if row is not stored:
            quick_sql.execute(_SET_RESULT, row["sealed_result"], row["execution_id"], row["position"])
