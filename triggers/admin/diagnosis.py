"""Says in words whether a trigger can fire, and when it will."""

from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from django.utils import timezone

from executions.cluster.health import worker_command
from nodepilot.core.admin.display import Tone
from triggers.models.sources import Health, TriggerSource
from triggers.publishing import plain_globals
from triggers.types.contract import WatchedTrigger, timed_types
from workflows.definition.catalog import catalog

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
    if source.type in timed_types() and source.next_fire_at is None:
        return Diagnosis("Ended", "off", "The schedule has no time in the future.")
    return Diagnosis("Healthy", "good")


def next_times(source: TriggerSource) -> list[datetime]:
    node_type = catalog.get(source.type)
    if not (isinstance(node_type, WatchedTrigger) and node_type.is_timed) or source.health == Health.OFF:
        return []
    try:
        config, *_ = node_type.settings_of(source.node, source.version.graph, plain_globals())
        return list(islice(node_type.times_after(config, timezone.now()), _TIMES_SHOWN))
    except (ValueError, LookupError):
        return []
