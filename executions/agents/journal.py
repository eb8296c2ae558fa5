"""Writes a step's journal while it runs."""

import threading
from dataclasses import asdict, fields
from typing import Any
from uuid import UUID

from django.db import transaction

from executions.activities.contract import StepContext
from executions.agents.budget import Spent
from executions.agents.tools.excerpts import masked_beginning
from executions.connectors.stopping import Stopped
from executions.models.agents import AgentEvent, AgentRun
from workflows.definition.problems import shorten

Kind = AgentEvent.Kind

_MOST_CHARACTERS = 20_000


class Journal:
    """Safe to use from several threads. A driver that has lost the run can add nothing."""

    def __init__(self, step: StepContext, run_id: UUID) -> None:
        """Opens the journal with this id, or carries on with it after a wait."""
        self.id, self._step = run_id, step
        self._lock = threading.Lock()
        row = step.query(self._open)
        self.spent = Spent(**{field.name: getattr(row, field.name) for field in fields(Spent)})
        self._event_count = row.event_count

    def add(self, kind: Kind, member_id: str, content: str, tool_name: str = "") -> None:
        self._write(kind, member_id, content, tool_name, {})

    def succeed(self, result: str, outcome: str, reason: str) -> None:
        mask = self._step.mask
        columns = {"result": mask(result), "outcome": outcome, "outcome_reason": mask(reason)}
        self._write(Kind.END, "", f"{outcome}: {reason}", "", columns | {"status": AgentRun.Status.SUCCEEDED})

    def fail(self, error: str, *, cancelled: bool = False) -> None:
        status = AgentRun.Status.CANCELLED if cancelled else AgentRun.Status.FAILED
        self._write(Kind.END, "", error, "", {"status": status, "error": self._step.mask(error)})

    def _open(self) -> AgentRun:
        execution_id, node = self._step.run_id, self._step.node
        of_step = AgentRun.objects.filter(execution_id=execution_id, position=node.index)
        with transaction.atomic():
            row, _ = AgentRun.objects.get_or_create(
                pk=self.id, execution_id=execution_id, position=node.index, defaults={"node_id": node.id}
            )
            # A step that was stopped and is here again was handed over, not cancelled.
            unfinished = of_step.filter(status__in=[AgentRun.Status.RUNNING, AgentRun.Status.CANCELLED])
            unfinished.update(status=AgentRun.Status.INTERRUPTED)
            self._update({"status": AgentRun.Status.RUNNING, "error": ""})
        return row

    def _write(
        self, kind: Kind, member_id: str, content: str, tool_name: str, columns: dict[str, Any]
    ) -> None:
        mask = self._step.mask
        content, tool_name = masked_beginning(content, _MOST_CHARACTERS, mask), shorten(mask(tool_name), 100)
        # Held until the commit, so that a reader who asks for what follows a sequence misses nothing.
        with self._lock:
            sequence = self._event_count + 1
            event = AgentEvent(
                run_id=self.id,
                sequence=sequence,
                member_id=member_id,
                kind=kind,
                tool_name=tool_name,
                content=content,
            )
            columns = columns | asdict(self.spent) | {"event_count": sequence, "last_event_at": event.at}

            def store() -> None:
                with transaction.atomic():
                    self._update(columns)
                    AgentEvent.objects.bulk_create([event], ignore_conflicts=True)

            self._step.query(store)
            self._event_count = sequence

    def _update(self, columns: dict[str, Any]) -> None:
        if not AgentRun.objects.filter(pk=self.id, execution__owner_id=self._step.lease_id).update(**columns):
            raise Stopped
