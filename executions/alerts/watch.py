"""One rule during one evaluation, and the conditions that it can have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar, cast
from uuid import UUID

from executions.alerts.feed import EndedRun
from executions.alerts.incidents import Finding, close_incident, open_incident
from executions.models.alerts import AlertIncident, AlertRule
from workflows.models import Workflow
from workflows.rights import Rights

T = TypeVar("T")

NO_LONGER_WATCHED = "The rule no longer watches this workflow, which was moved, disabled or deleted."


class WatchedWorkflow(NamedTuple):
    name: str
    is_enabled: bool
    published_version_id: UUID | None


@dataclass
class Round:
    """What the rules share during one evaluation."""

    now: datetime
    seen_before: Mapping[str, float]
    seen: dict[str, float] = field(default_factory=dict)
    _answers: dict[object, Any] = field(default_factory=dict)

    def cached(self, read: Callable[[], T]) -> T:
        """Reads once per round, so that a thousand rules do not make a thousand queries under the lock."""
        if read not in self._answers:
            self._answers[read] = read()
        return cast(T, self._answers[read])

    def age_of(self, fault: str) -> timedelta:
        """Times a fault that does not say when it began. One that a check does not see again is forgotten."""
        first = self.seen[fault] = self.seen_before.get(fault, self.now.timestamp())
        return timedelta(seconds=self.now.timestamp() - first)


@dataclass
class Watch:
    """One rule during one evaluation: the workflows that it watches, and its open incidents."""

    rule: AlertRule
    rights: Rights
    """The rights of the rule's author."""
    round: Round

    @property
    def now(self) -> datetime:
        return self.round.now

    @property
    def limit(self) -> timedelta:
        return timedelta(seconds=self.rule.seconds)

    @cached_property
    def workflows(self) -> Mapping[UUID, WatchedWorkflow]:
        if workflow := self.rule.workflow:
            return {
                workflow.pk: WatchedWorkflow(*(getattr(workflow, name) for name in WatchedWorkflow._fields))
            }
        folders = self.rights.tree.at_or_below([self.rule.scope.pk])
        by_folder = self.round.cached(_workflows_by_folder)
        return {pk: each for folder in folders for pk, each in by_folder[folder].items()}

    @cached_property
    def incidents(self) -> dict[str, AlertIncident]:
        """The open ones, by key."""
        return self.round.cached(_open_incidents_by_rule)[self.rule.pk]

    def open(self, finding: Finding) -> None:
        if finding.key not in self.incidents:
            self.incidents[finding.key] = open_incident(self.rule, finding, self.now)

    def close(self, key: str, resolution: str, run_id: UUID | None = None) -> None:
        if incident := self.incidents.pop(key, None):
            close_incident(incident, resolution, self.now, run_id)


def _workflows_by_folder() -> dict[UUID, dict[UUID, WatchedWorkflow]]:
    found: dict[UUID, dict[UUID, WatchedWorkflow]] = defaultdict(dict)
    for folder_id, pk, *rest in Workflow.objects.values_list("folder", "pk", *WatchedWorkflow._fields):
        found[folder_id][pk] = WatchedWorkflow(*rest)
    return found


def _open_incidents_by_rule() -> dict[UUID, dict[str, AlertIncident]]:
    found: dict[UUID, dict[str, AlertIncident]] = defaultdict(dict)
    for incident in AlertIncident.objects.filter(closed_at=None).order_by():
        found[incident.rule_id][incident.key] = incident
    return found


class Condition:
    """A kind of fault that a rule can look for."""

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
