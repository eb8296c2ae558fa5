"""Says in words whether a trigger can fire, and when it will."""

from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from django.utils import timezone

from executions.cluster.health import worker_command
from nodepilot.core.admin.display import Tone
from triggers.models.sources import Health, TriggerSource
from triggers.registering import plain_globals
from triggers.timetable import schedule_of
from triggers.types.schedule import ScheduleTrigger

_TIMES_SHOWN = 5


class Diagnosis(NamedTuple):
    state: str
    tone: Tone
    reason: str = ""
    """Why it does not fire, and what to do about it."""


def diagnose(source: Any) -> Diagnosis:
    """The source is annotated with `is_unwatched`."""
    if source.health == Health.OFF:
        return Diagnosis("Disabled", "off", "The workflow is disabled. Once enabled, it starts from then.")
    if source.is_unwatched:
        reason = (
            f"No worker of the cluster '{source.cluster}' is watching, so what happens now starts no run, "
            f"not even later. Start one with '{worker_command(source.cluster)}'."
        )
        return Diagnosis("Not watched", "bad", reason)
    if source.health == Health.FAILING:
        return Diagnosis("Failing", "bad", f"{source.last_error} It keeps trying.")
    if source.health == Health.STARTING:
        return Diagnosis("Starting", "waiting")
    if source.type == ScheduleTrigger.name and source.next_fire_at is None:
        return Diagnosis("Ended", "off", "The schedule has no time in the future.")
    return Diagnosis("Healthy", "good")


def next_times(source: TriggerSource) -> list[datetime]:
    if source.type != ScheduleTrigger.name or source.health == Health.OFF:
        return []
    try:
        config, *_ = ScheduleTrigger().settings_of(source.node, source.version.graph, plain_globals())
        schedule = schedule_of(config.cron_expression, config.time_zone, config.calendar)
    except (ValueError, LookupError):
        return []
    return list(islice(schedule.after(timezone.now()), _TIMES_SHOWN))
