"""The journals of agent steps, as the pages of a run and of a step show them."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Count, F, Q, QuerySet

from executions.admin.excerpts import Excerpt, beginnings
from executions.models import Execution
from executions.models.agents import AgentEvent, AgentRun, AgentRunQuerySet
from nodepilot.core.admin.display import Tone, badge, moment

AGENT_TYPES = ("aiAgent", "aiAgentTeam")
EVENTS_PER_PAGE = 50

_LATEST_EVENTS = 12
_MOST_CHARACTERS_OF_LATEST = 400
_MOST_CHARACTERS_ON_PAGE = 25_000
_TONES: dict[str, Tone] = {
    "Running": "busy",
    "Failed": "bad",
    "Cancelled": "stopped",
    "Interrupted": "stopped",
    "completed": "good",
    "partial": "warning",
    "blocked": "warning",
}
_KIND_TONES: dict[str, Tone] = {AgentEvent.Kind.TOOL_REFUSED: "bad", AgentEvent.Kind.TOOL_FAILED: "warning"}


@dataclass(frozen=True)
class EventRow:
    event: AgentEvent
    content: Excerpt

    @property
    def kind(self) -> str:
        label, tone = self.event.kind.replace("_", " ").capitalize(), _KIND_TONES.get(self.event.kind)
        return badge(label, tone) if tone else label

    @property
    def at(self) -> str:
        return moment(self.event.at)


@dataclass(frozen=True)
class JournalView:
    run: AgentRun
    events: list[EventRow] = field(default_factory=list)

    @property
    def badge(self) -> str:
        status = self.run.shown_status
        text = self.run.outcome if status == AgentRun.Status.SUCCEEDED else status
        return badge(text.capitalize(), _TONES[text])


def latest_by_position(run: Execution) -> dict[int, list[JournalView]]:
    """Each journal of the run, with its last few events."""
    events = AgentEvent.objects.filter(
        run__execution=run, sequence__gt=F("run__event_count") - _LATEST_EVENTS
    )
    by_position: dict[int, list[JournalView]] = {}
    runs = AgentRun.objects.filter(execution=run)
    for view in _views(runs, list(_cut(events, _MOST_CHARACTERS_OF_LATEST)), _MOST_CHARACTERS_OF_LATEST):
        by_position.setdefault(view.run.position, []).append(view)
    return by_position


def page_of_step(run: Execution, position: int, number: str | None) -> tuple[list[JournalView], Page[Any]]:
    """The step's journals, with the events of one page."""
    runs = AgentRun.objects.filter(execution=run, position=position)
    events = AgentEvent.objects.filter(run__in=runs).order_by("run__started_at", "sequence")
    page = Paginator(_cut(events, _MOST_CHARACTERS_ON_PAGE), EVENTS_PER_PAGE).get_page(number)
    return _views(runs, list(page), _MOST_CHARACTERS_ON_PAGE), page


def _cut(events: QuerySet[AgentEvent], most: int) -> QuerySet[AgentEvent]:
    return events.defer("content").annotate(**beginnings(["content"], most))


def _views(runs: AgentRunQuerySet, events: list[AgentEvent], most: int) -> list[JournalView]:
    refusals = Count("events", filter=Q(events__kind=AgentEvent.Kind.TOOL_REFUSED))
    shown = (
        runs.with_shown_status().defer("result", "error").annotate(refusals=refusals).order_by("started_at")
    )
    views = {each.pk: JournalView(each) for each in shown}
    for event in events:
        if view := views.get(event.run_id):
            view.events.append(EventRow(event, Excerpt.of(event, "content", most)))
    return list(views.values())
