"""How runs appear in tables, here and on a workflow's page."""

import re
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from executions.cluster.shortages import waits_for_capacity
from executions.models import Execution, Step
from executions.states import LIVE, UNDER_WAY, RunOutcome, Status
from nodepilot.core.admin.display import Tone, badge, moment, span
from workflows.definition.labels import trigger_label

_TONES: dict[str, Tone] = {
    Status.PENDING: "waiting",
    Status.RUNNING: "busy",
    Status.PAUSED: "paused",
    Status.SUCCEEDED: "good",
    Status.FAILED: "bad",
    Status.SKIPPED: "off",
    Status.CANCELLED: "stopped",
}
_ORIGINS = {"manual": "By hand", "api": "API", "debug": "Debug run", "webhook": "Webhook"}
_ORIGINS_WITH_IDS = {
    # Items count from 0, as in a loop's error and its results.
    r"forEach:(?P<step>.+)\[(?P<item>\d+)\]": "Loop '{step}', item {item}",
    r"startWorkflow:(?P<step>.+)": "Called by step '{step}'",
    r"test:(?P<step>.+)": "Test of step '{step}'",
    r"alert:.+": "Alert",
}

ROW_FIELDS = (
    "status",
    "outcome",
    "stopping_as",
    "queued_at",
    "created_at",
    "admitted_at",
    "completed_at",
    "triggered_by",
    "parent_id",
    "started_by__username",
    "workflow__name",
)


def without_payloads(runs: QuerySet[Execution], *more_fields: str) -> QuerySet[Execution]:
    """Only what a RunRow shows."""
    rows = runs.select_related("workflow", "started_by").only(*ROW_FIELDS, *more_fields)
    return rows.annotate(lacks_capacity=Case(When(Q(status__in=LIVE) & waits_for_capacity(), then=True)))


def status_badge(status: str, outcome: str = "") -> str:
    if status == Status.SUCCEEDED and outcome == RunOutcome.PARTIAL:
        return badge("Succeeded in part", "warning")
    return badge(status, _TONES[status])


def run_url(pk: object) -> str:
    return reverse("admin:executions_execution_change", args=[pk])


def retried_id(run: Execution) -> UUID | None:
    kind, _, earlier = run.triggered_by.partition(":")
    try:
        return UUID(earlier) if kind == "retry" else None
    except ValueError:
        return None


def _origin_in_words(triggered_by: str, step_label: str) -> str:
    for pattern, words in _ORIGINS_WITH_IDS.items():
        if match := re.fullmatch(pattern, triggered_by):
            return words.format_map(match.groupdict() | ({"step": step_label} if step_label else {}))
    return _ORIGINS.get(triggered_by) or trigger_label(triggered_by)


def time_taken(started: Execution | Step) -> timedelta | None:
    """So far, if it is still going."""
    since = started.admitted_at if isinstance(started, Execution) else started.started_at
    return timezone.now() - since if since and started.status in UNDER_WAY else started.duration


@dataclass(frozen=True)
class RunRow:
    run: Execution
    step_label: str = ""
    """Of the step that started it. Lists show its id instead, which takes no query."""

    @property
    def link(self) -> str:
        return format_html('<a href="{}">{}</a>', run_url(self.run.pk), self.run)

    @property
    def lacks_capacity(self) -> bool:
        """Known for a run that came through `without_payloads`."""
        return bool(getattr(self.run, "lacks_capacity", None))

    @property
    def badge(self) -> str:
        if self.run.is_live and self.run.stopping_as:
            return badge("Stopping", "busy")
        if self.run.is_live and self.run.queued_at:
            return badge("Waiting for a slot", "waiting")
        if self.lacks_capacity:
            return badge("Waiting for capacity", "waiting")
        return status_badge(self.run.status, self.run.outcome)

    @property
    def started(self) -> str:
        return moment(self.run.created_at)

    @property
    def duration(self) -> str:
        return span(time_taken(self.run))

    @property
    def origin(self) -> str:
        what = "Retry" if retried_id(self.run) else _origin_in_words(self.run.triggered_by, self.step_label)
        return f"{what} · {self.run.started_by.username}" if self.run.started_by else what
