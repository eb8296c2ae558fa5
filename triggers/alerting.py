"""The alert condition "a trigger is unhealthy"."""

from collections.abc import Iterator
from datetime import timedelta

from executions.alerts.incidents import Finding
from executions.alerts.watch import Condition, Watch, register
from executions.models.alerts import AlertIncident, AlertRule
from triggers.models.sources import TriggerSource

# A failover or a restart leaves every trigger without a watcher for a moment.
_UNWATCHED_WITHOUT_ALERT = timedelta(minutes=1)


@register
class UnhealthyTrigger(Condition):
    name = AlertRule.Condition.UNHEALTHY_TRIGGER

    def findings(self, watch: Watch) -> Iterator[Finding]:
        sources = TriggerSource.objects.filter(workflow__in=watch.scope).select_related("workflow")
        for source in sources.failing():
            age = watch.now - (source.failing_since or watch.now)
            if age >= watch.limit or str(source.pk) in watch.incidents:
                yield _finding(source, "is failing", source.last_error)
        for source in sources.unwatched():
            age = watch.sightings.age_of(f"no watcher in {source.cluster}")
            if age >= max(watch.limit, _UNWATCHED_WITHOUT_ALERT) or str(source.pk) in watch.incidents:
                yield _finding(
                    source, "is not being watched", f"No worker of the cluster '{source.cluster}' runs."
                )

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        source = TriggerSource.objects.active().filter(pk=incident.key).first()
        if source is None:
            return f"The trigger of '{incident.workflow}' was switched off or removed."
        return f"The trigger '{source.label}' of '{incident.workflow}' is healthy again."


def _finding(source: TriggerSource, state: str, detail: str) -> Finding:
    summary = f"The trigger '{source.label}' of '{source.workflow.name}' {state}."
    return Finding(str(source.pk), summary, source.workflow_id, detail=detail)
