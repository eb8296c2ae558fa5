from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from django.conf import settings
from django.utils import timezone
from pydantic import AfterValidator, Field

from executions.activities.contract import Done, Outcome, StepContext
from executions.overlap import Overlap
from triggers.types.contract import WatchedTrigger
from triggers.types.schedule.cron import InvalidCron, read_cron
from triggers.types.schedule.times import Schedule, read_zone, schedule_of
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Pick, Widget
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import to_text

INVALID_CRON = "invalid_cron_expression"


def _known_zone(name: str) -> str:
    return name.strip() and read_zone(name.strip()).key


@catalog.register
class ScheduleTrigger(WatchedTrigger):
    """Starts a run at the times of a cron expression. Times at which no worker ran are skipped."""

    name = "scheduleTrigger"
    icon = "clock"
    depends_on = ("workflows.Calendar",)
    is_timed = True
    event_input = "firedAt"
    source = "triggers.types.schedule.source.ScheduleSource"
    not_watched = ("description",)
    outputs = {
        "firedAt": "The time that was due, in UTC.",
        "nextFireAt": "The next one, or empty if there is none.",
    }

    class Config(TriggerConfig):
        cron_expression: Annotated[str, Widget("cron")] = Field(
            min_length=1,
            description="Five fields are Unix cron. Six or seven are Quartz, which begins with the second.",
        )
        time_zone: Annotated[str, AfterValidator(_known_zone), Pick("timeZone")] = Field(
            default="", description="Such as Europe/Vienna. Empty means the server's."
        )
        calendar: Annotated[str, Pick("calendar")] = Field(
            default="", description="Do not fire on this calendar's holidays."
        )
        overlap: Overlap | None = Field(
            default=None,
            description="While its previous run is live: start none, let one wait, or start another. "
            "Empty skips, unless the workflow has a concurrency limit, which then decides.",
        )
        description: str = Field(default="", description="A note for people.")

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        yield from super().check(node, graph)
        text, field = to_text(node.config.get("cronExpression")), "config.cronExpression"
        if not text or has_template(text):
            return
        try:
            schedule = Schedule(read_cron(text), read_zone(settings.TIME_ZONE))
        except InvalidCron as error:
            message = f"is not a cron expression: {error}"
            yield Problem(Level.ERROR, INVALID_CRON, message, node.id, field=field)
            return
        if schedule.next_after(timezone.now()) is None:
            yield Problem(Level.WARNING, "schedule-ended", "has no time in the future", node.id, field=field)

    def summary(self, config: Config) -> str:
        words = f"{read_cron(config.cron_expression).in_words()} ({config.time_zone or settings.TIME_ZONE})"
        return f"{words}, except on the holidays of {config.calendar}" if config.calendar else words

    def times_after(self, config: Config, moment: datetime) -> Iterator[datetime]:
        return schedule_of(config.cron_expression, config.time_zone, config.calendar).after(moment)

    def probe(self, config: Config, step: StepContext) -> Outcome:
        return Done(params=step.inputs)
