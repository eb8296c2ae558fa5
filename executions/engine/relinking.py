"""Each child of a run that carries on from another carries on too, so no item or call is repeated."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID, uuid4

from django.db.models import Exists, OuterRef, Q, QuerySet

from executions.engine.resuming import KEPT, Types, earlier_runs, name_and_graph, past_of
from executions.models import Execution, Signal, Step
from executions.states import RunOutcome, Status


class Call(NamedTuple):
    """One attempt of a step that starts child runs."""

    parent: Execution
    position: int
    attempt: int

    @property
    def own(self) -> Q:
        return Q(parent=self.parent.pk, parent_position=self.position, parent_attempt=self.attempt)

    def predecessors(self) -> QuerySet[Execution]:
        """What the same node started before, the finished and the latest first."""
        parent, loops = self.parent, self.parent.loops
        node = name_and_graph(parent.version_id)[1].at(loops).nodes[self.position]
        same_node = Q(parent=parent.pk, parent_position=self.position, parent_attempt__lt=self.attempt)
        earlier = Execution.objects.filter(pk__in=earlier_runs(parent))
        for run_id, version_id in earlier.values_list("pk", "version_id"):
            if before := name_and_graph(version_id)[1].at(loops).node(node.id):
                same_node |= Q(parent=run_id, parent_position=before.index)
        successors = Execution.objects.filter(resumes=OuterRef("pk"), parent__isnull=False).exclude(self.own)
        found = Execution.objects.filter(same_node, ~Exists(successors))
        return found.alias(is_ok=Q(outcome=RunOutcome.OK)).order_by("-is_ok", "-created_at")

    def latest_after(self, run_id: UUID) -> Execution:
        """Somebody may have retried the child run by itself."""
        others = Execution.objects.exclude(self.own).exclude(status=Status.SKIPPED)
        while newer := others.filter(resumes=run_id).values_list("pk", flat=True).first():
            run_id = newer
        return Execution.objects.get(pk=run_id)


def match_items(
    call: Call, workflow_id: str, digests: Sequence[set[str]]
) -> tuple[dict[int, UUID], list[UUID]]:
    """The earlier run of each item that had one, by the item's index, and the runs whose item is gone."""
    rows = (
        call.predecessors().filter(workflow=UUID(workflow_id)).values_list("item_digest", "item_index", "pk")
    )
    by_item: dict[str, dict[int | None, UUID]] = defaultdict(dict)
    for digest, place, pk in rows:
        by_item[digest].setdefault(place, pk)
    present = {digest for spellings in digests for digest in spellings}
    gone = [pk for digest, runs in by_item.items() if digest not in present for pk in runs.values()]
    matched = {}
    # Equal items keep their places where they can.
    for index, spellings in enumerate(digests):
        for digest in spellings:
            if index in by_item[digest] and index not in matched:
                matched[index] = by_item[digest].pop(index)
    left = {digest: list(reversed(runs.values())) for digest, runs in by_item.items()}
    for index, spellings in enumerate(digests):
        for digest in spellings:
            if left[digest] and index not in matched:
                matched[index] = left[digest].pop()
    return matched, gone


def first_that_acted(call: Call, run_ids: Iterable[UUID], types: Types) -> UUID | None:
    for run_id in run_ids:
        latest = call.latest_after(run_id)
        if any(past.may_have_acted(types) for past in past_of([latest.pk, *earlier_runs(latest)]).values()):
            return run_id
    return None


def link_children(
    parent: Execution, children: Sequence[Execution], plain_digests: Mapping[UUID, str]
) -> list[Execution]:
    """Before they are stored. Returns those that had finished, for `keep_whole`."""
    finished = []
    for child in children:
        call = Call(parent, child.parent_position or 0, child.parent_attempt or 1)
        before_id = child.resumes_id or (
            call.predecessors()
            .filter(item_index=child.item_index, workflow_id=child.workflow_id)
            .filter(item_digest__in=[child.item_digest, plain_digests[child.pk]])
            .values_list("pk", flat=True)
            .first()
        )
        if not before_id:
            continue
        before = call.latest_after(before_id)
        child.resumes_id = before.pk
        if before.approved_uses is not None and not child.scope:
            # A draft made the results that it keeps, so they must not steer a publisher's rights.
            child.approved_uses = before.approved_uses
        if before.shown_outcome == RunOutcome.OK:
            child.status, child.outcome, child.wake_at = Status.SUCCEEDED, RunOutcome.OK, None
            child.admitted_at = child.completed_at = child.created_at
            child.version_id = before.version_id
            child.return_json, child.sealed_return = before.return_json, before.sealed_return
            finished.append(child)
    return finished


def keep_whole(finished: Sequence[Execution]) -> None:
    """After they are stored. No driver takes them, so no change to the workflow can make them act again."""
    for child in finished:
        rows = list(Step.objects.filter(execution=child.resumes_id))
        for row in rows:
            row.pk, row.execution_id, row.machine_id, row.failed_attempts_json = uuid4(), child.pk, None, ""
            row.attempt_count = 0
            row.started_at = row.completed_at = row.started_at and child.created_at
            row.reason = KEPT if row.status == Status.SUCCEEDED else row.reason
        Step.objects.bulk_create(rows, ignore_conflicts=True)
    # With the child's id, so that committing twice tells the parent once.
    signals = [
        Signal(pk=each.pk, execution_id=each.parent_id, kind=Signal.Kind.CHILD_ENDED, child_id=each.pk)
        for each in finished
        if each.parent_id and not each.is_detached
    ]
    Signal.objects.bulk_create(signals, ignore_conflicts=True)
