"""One rule during one evaluation, and the conditions that it can have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet

from executions.alerts.feed import EndedRun
from executions.alerts.incidents import Finding, close_incident, open_incident
from executions.models.alerts import AlertIncident, AlertRule
from workflows.models import Workflow
from workflows.rights import Rights

NO_LONGER_WATCHED = "The rule no longer watches this workflow, which was moved, disabled or deleted."


class Watched(NamedTuple):
    name: str
    is_enabled: bool


@dataclass
class Sightings:
    """Times faults that do not say when they began. One that a check does not see again is forgotten."""

    earlier: Mapping[str, float]
    now: datetime
    current: dict[str, float] = field(default_factory=dict)

    def age_of(self, key: str) -> timedelta:
        first = self.current[key] = self.earlier.get(key, self.now.timestamp())
        return timedelta(seconds=self.now.timestamp() - first)


@dataclass
class Watch:
    rule: AlertRule
    rights: Rights
    """Its author's."""
    now: datetime
    sightings: Sightings

    @property
    def limit(self) -> timedelta:
        return timedelta(seconds=self.rule.seconds)

    @cached_property
    def scope(self) -> QuerySet[Workflow]:
        if self.rule.folder_id is None:
            return Workflow.objects.filter(Q(pk=self.rule.workflow_id))
        return Workflow.objects.filter(folder__in=self.rights.tree.at_or_below([self.rule.folder_id]))

    @cached_property
    def workflows(self) -> Mapping[UUID, Watched]:
        return {pk: Watched(*rest) for pk, *rest in self.scope.values_list("pk", *Watched._fields)}

    @cached_property
    def incidents(self) -> dict[str, AlertIncident]:
        """The open ones, by key."""
        return {each.key: each for each in self.rule.incidents.filter(closed_at=None).order_by()}

    def open(self, finding: Finding) -> None:
        if finding.key not in self.incidents:
            self.incidents[finding.key] = open_incident(self.rule, finding, self.now)

    def close(self, key: str, resolution: str, run_id: UUID | None = None) -> None:
        if incident := self.incidents.pop(key, None):
            close_incident(incident, resolution, self.now, run_id)


class Condition:
    name: ClassVar[str]
    is_per_workflow: ClassVar[bool] = True

    def count(self, watch: Watch, runs: Sequence[EndedRun]) -> None:
        """Sees each ended run of the watched workflows once, in order."""

    def check(self, watch: Watch) -> None:
        """Called every few seconds. Opens what is found, and closes what no longer is."""
        found = {finding.key: finding for finding in self.findings(watch)}
        for finding in found.values():
            watch.open(finding)
        for key in watch.incidents.keys() - found.keys():
            incident = watch.incidents[key]
            is_gone = self.is_per_workflow and incident.workflow_id not in watch.workflows
            watch.close(key, NO_LONGER_WATCHED if is_gone else self.resolution(watch, incident))

    def findings(self, watch: Watch) -> Iterable[Finding]:
        return ()

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        """What the all-clear says."""
        return "It is over."


conditions: dict[str, Condition] = {}
Registered = TypeVar("Registered", bound=type[Condition])


def register(condition: Registered) -> Registered:
    """A class decorator."""
    conditions[condition.name] = condition()
    return condition
