"""Starts, reconfigures and stops a leader's sources as their rows change."""

import json
import logging
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import Error
from django.db.models import Case, Count, QuerySet, Sum, When
from django.utils.module_loading import import_string

from executions.activities.contract import StepError
from nodepilot.core.errors import Refusal
from nodepilot.core.quick_sql import compiled
from triggers.models.sources import TriggerSource
from triggers.publishing import plain_globals
from triggers.types.contract import WatchedTrigger, timed_types
from triggers.watching.outbox import Outbox
from triggers.watching.reporting import Reporter, Term
from triggers.watching.source import Checkpoint, Published, Source, SourceError
from workflows.definition.catalog import catalog
from workflows.resources.globals.values import current_redactor
from workflows.uses import Authority

logger = logging.getLogger(__name__)

_MOST_PER_TURN = 200
_RETRY_SECONDS = 30


@dataclass
class _Entry:
    reporter: Reporter
    revision: int | None = None
    source: Source | None = None
    """None while its settings cannot be used."""


def _watched_by(cluster: str) -> QuerySet[TriggerSource]:
    return TriggerSource.objects.active().filter(cluster=cluster, is_watched=True)


@compiled
def _checksum(cluster: str) -> QuerySet[TriggerSource, Any]:
    as_one_group = _watched_by(cluster).order_by().values("cluster")
    return as_one_group.annotate(Count("pk"), Sum("epoch"), Sum("revision")).values_list(
        "pk__count", "epoch__sum", "revision__sum"
    )


class RunningSources:
    """The sources that one leader runs."""

    def __init__(self, cluster: str, term: Term, outbox: Outbox) -> None:
        self.term, self._outbox, self._cluster = term, outbox, cluster
        # Timed ones start first, since the first source of another type has modules to import.
        self._rows = _watched_by(cluster).order_by(Case(When(type__in=timed_types(), then=0), default=1))
        self._entries: dict[UUID, _Entry] = {}
        unattended = self._rows.exclude(handed_to=term.lease_id).values_list("pk", "epoch")
        self._after_downtime = dict(unattended)
        """The epochs of those that had no leader before this one, until they are started."""
        self._checksum: object = None
        self._retry_at = 0.0
        # The lease is not renewed meanwhile.
        self._seconds_to_stop = min(settings.NODEPILOT_LEASE_SECONDS / 2, 5)

    def update(self) -> bool:
        """One query while nothing changes. True if there is more to do at once."""
        checksum = _checksum(self._cluster)
        if time.monotonic() >= self._retry_at:
            # A right may have been granted since.
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            for entry in self._entries.values():
                if entry.source is None:
                    entry.revision = self._checksum = None
        if checksum == self._checksum:
            return False
        wanted = {pk: stamps for pk, *stamps in self._rows.values_list("pk", "epoch", "revision")}
        for pk, entry in list(self._entries.items()):
            if pk not in wanted or wanted[pk][0] != entry.reporter.epoch:
                self._retire(self._entries.pop(pk))
        entries = self._entries
        stale = [pk for pk in wanted if pk not in entries or entries[pk].revision != wanted[pk][1]]
        self._load(stale[:_MOST_PER_TURN])
        if len(stale) > _MOST_PER_TURN:
            return True
        self._checksum = checksum
        return False

    def stop(self, *, wait: bool) -> set[UUID]:
        """Returns the sources whose cursors have downtime behind them."""
        sources = [entry.source for entry in self._entries.values() if entry.source]
        for source in sources:
            source.stop()
        give_up_at = time.monotonic() + wait * self._seconds_to_stop
        for source in sources:
            source.join(max(give_up_at - time.monotonic(), 0))
        for entry in self._entries.values():
            entry.reporter.close()
        behind = {
            pk for pk, entry in self._entries.items() if not (entry.source and entry.reporter.is_current)
        }
        return behind | self._after_downtime.keys()

    def _load(self, ids: Collection[UUID]) -> None:
        if not ids:
            return
        values, redactor = plain_globals(), current_redactor()
        for row in self._rows.filter(pk__in=ids).select_related("version"):
            entry = self._entries.get(row.pk)
            if entry and entry.reporter.epoch != row.epoch:
                continue  # It has just changed again, and with it the checksum.
            is_seamless = entry is None and self._after_downtime.get(row.pk) != row.epoch
            entry = entry or _Entry(Reporter(row, self.term, self._outbox, is_seamless=is_seamless))
            entry.reporter.redactor = redactor
            try:
                self._run(entry, row, values, is_seamless)
            except Error:
                raise
            except (SourceError, StepError, Refusal, ValueError) as error:
                self._fail(entry, str(error))
            except Exception as error:
                logger.exception("Trigger %s cannot start.", entry.reporter.name)
                self._fail(entry, f"Unexpected {type(error).__name__}. The worker's log has the details.")
            entry.revision = row.revision
            self._entries[row.pk] = entry
            self._after_downtime.pop(row.pk, None)

    def _run(self, entry: _Entry, row: TriggerSource, values: dict[str, str], is_seamless: bool) -> None:
        node_type, version = catalog.get(row.type), row.version
        if not isinstance(node_type, WatchedTrigger):
            raise SourceError(f"This worker does not have the node type '{row.type}'.")
        expanded = node_type.settings_of(row.node, version.graph, values)
        published = Published(*expanded, Authority(version.published_by_id, version.approved_uses))
        if entry.source:
            entry.source.configure(published)
            return
        checkpoint = Checkpoint(json.loads(row.cursor_json or "null"), row.since, is_seamless)
        source: Source = import_string(node_type.source)(checkpoint, entry.reporter)
        source.configure(published)
        entry.reporter.is_current = is_seamless
        source.start()
        entry.source = source

    def _fail(self, entry: _Entry, message: str) -> None:
        if entry.source:
            entry.source.stop()
            entry.source = None
        entry.reporter.fails(message)

    def _retire(self, entry: _Entry) -> None:
        entry.reporter.close()
        if entry.source:
            entry.source.stop()
