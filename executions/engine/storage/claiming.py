"""Says whether runs need a driver, takes the chosen ones, and reads them from the database."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Case, Q, QuerySet, When

from executions.activities.contract import ChildResult
from executions.engine.children import open_result, result_rows
from executions.engine.large.results import Place, without_large_results
from executions.engine.resuming import Past, earlier_runs, name_and_graph, past_of
from executions.engine.storage import admission, suspects
from executions.engine.storage.waking import wake_driver
from executions.engine.surroundings import Debugging, Layer, inherited_layers
from executions.masking.family import Family, family_called
from executions.models import Execution, Signal, Step
from executions.states import LOSSES_OF_A_SUSPECT, UNDER_WAY, Status
from nodepilot.core.crypto import Undecryptable, unseal
from nodepilot.core.quick_sql import among, compiled, execute
from workflows.definition.graph import Graph
from workflows.definition.values import Json
from workflows.resources.globals.values import Globals, current_globals
from workflows.uses import Authority

_RUN_COLUMNS = [each.attname for each in Execution._meta.fields]


@dataclass(frozen=True)
class Claimed:
    """Everything that the database has on a run."""

    execution: Execution
    workflow_name: str
    graph: Graph
    rows: list[tuple[Step, Place | None]]
    """With the place of a result that is too large to be read before it is needed."""
    globals: Globals
    authority: Callable[[], Authority]
    """Makes a new one each time, since rights may change while a run lasts."""
    past: Mapping[str, Past]
    """What became of its nodes in the runs that it carries on from, by id."""
    layers: Sequence[Layer] = (Layer(),)
    unreadable: Exception | None = None
    family: Family = field(default_factory=Family)


@dataclass(frozen=True)
class Message:
    """A Signal, read and unsealed."""

    signal_id: UUID
    run_id: UUID
    kind: str
    text: str = ""
    """Why the run is cancelled, or the event's name."""
    child: ChildResult | None = None
    caller: tuple[int | None, int | None] = (None, None)
    """The position and attempt of the step that started the child."""
    secrets: frozenset[str] = frozenset()
    resume: Json = None


@dataclass(frozen=True)
class Work:
    """The runs that one kind of driver may take: ordinary ones, or those suspected of killing drivers."""

    cluster: str
    isolated: bool = False

    def next_wake(self) -> datetime | None:
        return next((wake for (wake,) in _next_wake(self)), None)

    def exists(self, now: datetime) -> bool:
        if self.isolated:
            return suspects.next_group(self.cluster) is not None
        wake = self.next_wake()
        return (wake is not None and wake <= now) or bool(_any_signalled(self)) or self.has_admissible()

    def wake_driver_if_any(self, now: datetime) -> None:
        if not self.isolated and self.exists(now):
            wake_driver(self.cluster)

    def has_admissible(self) -> bool:
        return bool(_any_queued() and admission.workflows_with_a_free_slot(self.cluster))

    def unowned(self) -> QuerySet[Execution]:
        return Execution.objects.filter(cluster=self.cluster, losses__lt=LOSSES_OF_A_SUSPECT)

    def signalled(self) -> QuerySet[Execution]:
        with_mail = Signal.objects.filter(is_set_aside=False).values("execution")
        is_free = Q(cluster=self.cluster, losses__lt=LOSSES_OF_A_SUSPECT, owner=None, status__in=UNDER_WAY)
        # No index answers a CASE. Given the plain condition, SQLite reads every run that has no owner.
        return Execution.objects.filter(Case(When(is_free, then=True), default=False), pk__in=with_mail)


@compiled
def _next_wake(work: Work) -> QuerySet[Execution, Any]:
    return work.unowned().filter(wake_at__isnull=False).order_by("wake_at").values_list("wake_at")[:1]


@compiled
def _any_signalled(work: Work) -> QuerySet[Execution, Any]:
    return work.signalled().values_list("pk")[:1]


@compiled
def _any_queued() -> QuerySet[Execution, Any]:
    # In its index's order. A planner without fresh statistics would else read every run at each poll.
    queued = Execution.objects.filter(queued_at__isnull=False)
    return queued.order_by("workflow_id", "queued_at").values_list("pk")[:1]


def take(run_ids: Collection[UUID], lease_id: UUID, now: datetime, worker: str, task: str) -> None:
    is_among, ids = among("id", run_ids)
    execute(
        f"UPDATE {Execution._meta.db_table} SET owner_id = %s, epoch = epoch + 1, status = %s, "
        "admitted_at = COALESCE(admitted_at, %s), wake_at = NULL, queued_at = NULL, worker = %s, task = %s "
        f"WHERE {is_among}",
        *(lease_id, Status.RUNNING, now, worker, task, *ids),
    )


def take_new(run: Execution, lease_id: UUID, now: datetime, worker: str, task: str) -> None:
    """Likewise, for a run that is not stored yet."""
    run.owner_id, run.epoch, run.status, run.admitted_at = lease_id, 1, Status.RUNNING, now
    run.wake_at, run.worker, run.task = None, worker, task


@compiled
def _read_runs(run_ids: list[UUID]) -> QuerySet[Execution, Any]:
    runs = Execution.objects.filter(pk__in=run_ids).order_by("created_at")
    return runs.values_list("version__published_by", "version__approved_uses", *_RUN_COLUMNS)


def load(run_ids: Collection[UUID]) -> list[Claimed]:
    found = _read_runs(list(run_ids))
    executions = [Execution.from_db(DEFAULT_DB_ALIAS, _RUN_COLUMNS, row[2:]) for row in found]
    published = {each.version_id: row[:2] for each, row in zip(executions, found, strict=True)}
    rows: dict[UUID, list[tuple[Step, Place | None]]] = defaultdict(list)
    if resumed := [execution.pk for execution in executions if execution.epoch > 1]:
        steps = Step.objects.filter(execution_id__in=resumed).defer("input_json", "trace")
        for row, place in without_large_results(steps):
            rows[row.execution_id].append((row, place))
    shared = current_globals()
    globals_for: dict[UUID, Globals] = {}
    families = {each.family_key: family_called(each.family_key) for each in executions}
    for key in {each.family_key for each in executions if each.family or each.epoch > 1}:
        families[key].read()
    claimed = []
    for each in executions:
        if each.approved_uses is None:
            key, authority = each.version_id, partial(Authority, *published[each.version_id])
        else:
            key, authority = each.pk, partial(Authority, each.started_by_id, each.approved_uses)
        if key not in globals_for:
            globals_for[key] = shared.as_seen_by(authority())
        name, graph = name_and_graph(each.version_id)
        past, family = past_of(earlier_runs(each)), families[each.family_key]
        one = Claimed(each, name, graph, rows[each.pk], globals_for[key], authority, past, family=family)
        has_surroundings = each.scope or each.sealed_debugging or each.shared_inputs_id
        claimed.append(_with_surroundings(one) if has_surroundings else one)
    return claimed


def _with_surroundings(claimed: Claimed) -> Claimed:
    run = claimed.execution
    try:
        graph = Debugging.unsealed(run.sealed_debugging).graph_to_run(claimed.graph.at(run.loops))
        return replace(claimed, graph=graph, layers=inherited_layers(run))
    except Undecryptable as error:
        return replace(claimed, unreadable=error)


@compiled
def _read_signals(signal_ids: list[UUID]) -> QuerySet[Signal, Any]:
    columns = ("pk", "execution_id", "message", "sealed_resume", "child_id", "kind")
    caller_columns = ("child__parent_position", "child__parent_attempt", "child__family")
    return Signal.objects.filter(pk__in=signal_ids).values_list(*columns, *caller_columns)


@compiled
def _read_children(run_ids: list[UUID]) -> QuerySet[Execution, Any]:
    return result_rows(Execution.objects.filter(pk__in=run_ids))


def read_messages(signal_ids: Collection[UUID]) -> list[Message]:
    messages = []
    signals = _read_signals(list(signal_ids))
    children = {row[0]: row for row in _read_children([row[4] for row in signals if row[4]])}
    for key in {row[-1] for row in signals if row[-1]}:
        family_called(key).read()
    for pk, run_id, text, sealed_resume, child_id, kind, position, attempt, _ in signals:
        if child_id and child_id not in children:
            # Deleted between the two queries, and its signal with it.
            continue
        secrets: set[str] = set()
        try:
            resume = unseal(sealed_resume) if kind == Signal.Kind.RESUME else None
            result = open_result(children[child_id], secrets) if child_id else None
        except Undecryptable as error:
            # The step that it was for would wait for ever.
            why = f"A message to this run cannot be read. {error}"
            messages.append(Message(pk, run_id, Signal.Kind.CANCEL, why))
        else:
            caller = (position, attempt)
            messages.append(Message(pk, run_id, kind, text, result, caller, frozenset(secrets), resume))
    return messages
