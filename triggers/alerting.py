"""The alert condition "a trigger is unhealthy"."""

from collections.abc import Iterator
from datetime import timedelta

from executions.alerts.incidents import Finding
from executions.alerts.watch import Condition, Watch
from executions.models.alerts import AlertIncident, AlertRule
from triggers.models.sources import TriggerSource

# A failover or a restart leaves every trigger without a watcher for a moment.
_UNWATCHED_WITHOUT_ALERT = timedelta(minutes=1)


class UnhealthyTrigger(Condition):
    name = AlertRule.Condition.UNHEALTHY_TRIGGER

    def findings(self, watch: Watch) -> Iterator[Finding]:
        for source in watch.round.cached(_failing):
            if _counts(watch, source, watch.now - (source.failing_since or watch.now), watch.limit):
                yield _finding(source, "is failing", source.last_error)
        for source in watch.round.cached(_unwatched):
            age = watch.round.age_of(f"no watcher in {source.cluster}")
            if _counts(watch, source, age, max(watch.limit, _UNWATCHED_WITHOUT_ALERT)):
                yield _finding(
                    source, "is not being watched", f"No worker of the cluster '{source.cluster}' runs."
                )

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        source = TriggerSource.objects.active().filter(pk=incident.key).first()
        if source is None:
            return f"The trigger of '{incident.workflow}' was switched off or removed."
        return f"The trigger '{source.label}' of '{incident.workflow}' is healthy again."


def _failing() -> list[TriggerSource]:
    return list(TriggerSource.objects.failing().select_related("workflow"))


def _unwatched() -> list[TriggerSource]:
    return list(TriggerSource.objects.unwatched().select_related("workflow"))


def _counts(watch: Watch, source: TriggerSource, age: timedelta, limit: timedelta) -> bool:
    """One fault that turns into another gets no all-clear in between."""
    return source.workflow_id in watch.workflows and (age >= limit or str(source.pk) in watch.incidents)


def _finding(source: TriggerSource, state: str, detail: str) -> Finding:
    summary = f"The trigger '{source.label}' of '{source.workflow.name}' {state}."
    return Finding(str(source.pk), summary, source.workflow_id, detail=detail)
