"""Stores notes: each run with its receipt and its cursor, in one transaction that is safe to repeat."""

import hashlib
from collections.abc import Iterable
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from executions import verbs
from executions.models import Execution
from nodepilot.core.errors import Refusal
from triggers.models.sources import Firing, Health, SkippedWindow, TriggerSource, WatcherLease
from triggers.notes import changes_after
from triggers.watching.reporting import Note, Reporter, Term
from triggers.watching.source import Event

Batch = dict[Reporter, list[Note]]


@transaction.atomic
def record(batch: Batch) -> list[Reporter]:
    """Returns those whose notes are dealt with. The others' workflows are being changed just now."""
    rows = TriggerSource.objects.filter(pk__in={reporter.source_id for reporter in batch})
    # It never waits for a row, so neither a deadlock nor one slow publish holds up the other sources.
    lockable = rows.select_related("workflow").select_for_update(no_key=True, skip_locked=True)
    held = {row.pk: row for row in lockable.defer("cursor_json", "workflow__description")}
    epochs = dict(rows.values_list("pk", "epoch"))
    leaders = set(WatcherLease.objects.filter(is_leader=True).values_list("pk", flat=True))
    receipts = _Receipts(rows=held, events=(note.event for notes in batch.values() for note in notes))
    done = []
    for reporter, notes in batch.items():
        # With another epoch, the trigger was disabled, changed or deleted.
        if epochs.get(reporter.source_id) == reporter.epoch:
            if reporter.source_id not in held:
                continue
            _apply(
                held[reporter.source_id], notes, reporter.term, receipts, reporter.term.lease_id in leaders
            )
        done.append(reporter)
    receipts.save()
    return done


def _apply(row: TriggerSource, notes: list[Note], term: Term, receipts: "_Receipts", is_leader: bool) -> None:
    """A watcher that lost its lease still stores the events that it saw, but nothing else."""
    columns: dict[str, object] = {}
    runs: list[Execution] = []
    for note in notes:
        if is_leader:
            columns |= note.columns
        if is_leader and (window := note.skipped) and window.size:
            place = {"source": row, "start": window.start, "end": window.end}
            content = {"count": window.size, "names": window.names}
            if SkippedWindow.objects.get_or_create(**place, defaults=content)[1]:
                columns["fires_skipped"] = row.fires_skipped = row.fires_skipped + window.size
        event = note.event
        if event and (is_leader or not event.is_overdue) and receipts.is_new(row, event, term):
            try:
                run = verbs.start(
                    None,
                    row.workflow,
                    event.inputs,
                    triggered_by=row.type,
                    trigger_node=row.node_id,
                    overlap=event.overlap,
                )
                runs.append(run)
            except Refusal as refusal:
                columns |= {"last_error": f"No run was started. {refusal}", "last_error_at": timezone.now()}
    changes = changes_after(row, runs)
    if row.is_held_up and columns.get("health") == Health.HEALTHY:
        # That it is watched again, as after a restart, does not end the run in its way.
        del columns["health"], columns["failing_since"]
    if columns or changes:
        TriggerSource.objects.filter(pk=row.pk).update(**changes | columns)


class _Receipts:
    def __init__(self, rows: Iterable[UUID], events: Iterable[Event | None]) -> None:
        stored = Firing.objects.filter(source__in=rows, key__in={_key(event) for event in events if event})
        self._known = {(each.source_id, each.key): each for each in stored}
        self._written: dict[tuple[UUID, str], Firing] = {}

    def is_new(self, row: TriggerSource, event: Event, term: Term) -> bool:
        place = (row.pk, _key(event))
        earlier = self._known.get(place)
        if earlier and not event.can_recur:
            return False
        if earlier and earlier.seen_by == term.lease_id and earlier.seen_at >= event.seen_at:
            return False  # The answer to its commit was lost.
        receipt = Firing(source=row, key=place[1], seen_by=term.lease_id, seen_at=event.seen_at)
        self._known[place] = self._written[place] = receipt
        # A leader that is cut off keeps watching, so for a while two may see the same thing.
        return not (earlier and earlier.seen_by != term.lease_id and earlier.seen_at >= term.began_at)

    def save(self) -> None:
        Firing.objects.bulk_create(
            self._written.values(),
            update_conflicts=True,
            unique_fields=["source", "key"],
            update_fields=["seen_by", "seen_at"],
        )


def _key(event: Event) -> str:
    return hashlib.sha256(ascii(event.identity).encode()).hexdigest()
