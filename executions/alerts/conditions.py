"""What a rule can look for. A skipped or cancelled run is neither good nor bad."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from django.db.models import Min, QuerySet
from django.db.models.functions import Coalesce

from executions.alerts.durations import in_words
from executions.alerts.feed import EndedRun, counted_runs
from executions.alerts.incidents import Finding
from executions.alerts.watch import NO_LONGER_WATCHED, Condition, Watch, WatchedWorkflow
from executions.models import Execution, Step
from executions.models.alerts import AlertIncident, AlertRule, AlertTally
from executions.states import LIVE, RunOutcome, Status
from workflows.models import Credential, Machine, WorkflowVersion
from workflows.models.dependency import Dependency
from workflows.models.folder import ROOT_FOLDER_ID

_SINCE = Coalesce("admitted_at", "created_at")
_GUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)


class Streak(Condition):
    name = AlertRule.Condition.STREAK

    def count(self, watch: Watch, runs: Sequence[EndedRun]) -> None:
        tallies = _tallies(watch, {run.workflow_id for run in runs})
        for run in runs:
            tally = tallies[run.workflow_id]
            if _is_good(watch.rule, run):
                tally.streak = 0
                _close_with(watch, run)
            elif run.outcome in (RunOutcome.FAILED, RunOutcome.PARTIAL):
                tally.streak += 1
                if tally.streak >= watch.rule.runs and str(run.workflow_id) not in watch.incidents:
                    watch.open(self._finding(watch, run, tally.streak))
        AlertTally.objects.bulk_update(tallies.values(), ["streak"])

    def check(self, watch: Watch) -> None:
        _forget_all_but(watch, watch.workflows)

    def _finding(self, watch: Watch, run: EndedRun, length: int) -> Finding:
        name = watch.workflows[run.workflow_id].name
        if length == 1:
            ended = "failed" if run.outcome == RunOutcome.FAILED else "succeeded only in part"
        elif watch.rule.partial_is_bad:
            ended = f"failed or succeeded only in part {length} times in a row"
        else:
            ended = f"failed {length} times in a row"
        summary = f"'{name}' {ended}."
        return Finding(str(run.workflow_id), summary, run.workflow_id, run.id, _what_went_wrong(run.id))


class NoSuccess(Condition):
    name = AlertRule.Condition.NO_SUCCESS

    def count(self, watch: Watch, runs: Sequence[EndedRun]) -> None:
        expected = self._expected(watch)
        successes = [run for run in runs if run.workflow_id in expected and _is_good(watch.rule, run)]
        tallies = _tallies(watch, {run.workflow_id for run in successes})
        for run in successes:
            tally = tallies[run.workflow_id]
            if run.completed_at - tally.succeeded_at > watch.limit:
                # The gap may have passed while no worker was there to see it.
                watch.open(self._finding(watch, run.workflow_id))
            if run.completed_at > tally.succeeded_at:
                tally.succeeded_at = run.completed_at
            _close_with(watch, run)
        AlertTally.objects.bulk_update(tallies.values(), ["succeeded_at"])

    def check(self, watch: Watch) -> None:
        expected = self._expected(watch)
        _forget_all_but(watch, expected)
        last = watch.round.cached(_last_successes)[watch.rule.pk]
        _tallies(watch, expected - last.keys())
        for workflow_id in expected & last.keys():
            if watch.now - last[workflow_id] > watch.limit:
                watch.open(self._finding(watch, workflow_id))

    def _expected(self, watch: Watch) -> set[UUID]:
        """A folder also holds drafts. A workflow with a rule of its own is missed even when disabled."""
        return {pk for pk, each in watch.workflows.items() if each.is_enabled or watch.rule.workflow_id}

    def _finding(self, watch: Watch, workflow_id: UUID) -> Finding:
        workflow = watch.workflows[workflow_id]
        summary = f"'{workflow.name}' has not succeeded for {in_words(watch.rule.seconds)}."
        return Finding(
            str(workflow_id), summary, workflow_id, detail="" if workflow.is_enabled else "It is disabled."
        )


class LongRun(Condition):
    """One incident for each workflow, however many of its runs hang."""

    name = AlertRule.Condition.LONG_RUN

    def count(self, watch: Watch, runs: Sequence[EndedRun]) -> None:
        for run in runs:
            overdue_at = (run.admitted_at or run.completed_at) + watch.limit
            if run.completed_at > overdue_at and str(run.workflow_id) not in watch.incidents:
                # Unless an incident has covered it, it was overdue only between two checks.
                covering = watch.rule.incidents.filter(key=str(run.workflow_id), closed_at__gte=overdue_at)
                if not covering.exists():
                    watch.open(self._finding(watch, run.workflow_id, run.id, "running"))

    def findings(self, watch: Watch) -> Iterator[Finding]:
        for workflow_id, since in watch.round.cached(_oldest_live_runs).items():
            if workflow_id in watch.workflows and watch.now - since > watch.limit:
                oldest = _live_runs().filter(workflow=workflow_id).order_by(_SINCE)
                for run_id, admitted_at in oldest.values_list("pk", "admitted_at")[:1]:
                    yield self._finding(
                        watch, workflow_id, run_id, "running" if admitted_at else "waiting to start"
                    )

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        return f"No run of '{incident.workflow}' is over {in_words(watch.rule.seconds)} any more."

    def _finding(self, watch: Watch, workflow_id: UUID, run_id: UUID, doing: str) -> Finding:
        name, limit = watch.workflows[workflow_id].name, in_words(watch.rule.seconds)
        return Finding(
            str(workflow_id), f"A run of '{name}' has been {doing} for over {limit}.", workflow_id, run_id
        )


class CredentialOnHold(Condition):
    """One incident for each credential, however many workflows wait for it."""

    name = AlertRule.Condition.CREDENTIAL_ON_HOLD
    is_per_workflow = False

    def findings(self, watch: Watch) -> Iterator[Finding]:
        for credential, targets in watch.round.cached(_held_credentials):
            users = sorted(
                f"'{each.name}'" for each in watch.workflows.values() if _uses(each, credential, targets)
            )
            # Only a run knows which credential a template names, so a rule on everything takes them all.
            is_concerned = users or watch.rule.folder_id == ROOT_FOLDER_ID
            if not (is_concerned and credential.held_at and watch.now - credential.held_at >= watch.limit):
                continue
            used_by = f"Used by {', '.join(users)}." if users else ""
            if watch.rights.has("view_credential") or watch.rights.may_use(credential):
                summary = f"The credential '{credential.name}' is on hold."
                yield Finding(
                    str(credential.pk), summary, detail=f"{credential.hold_reason}\n{used_by}".strip()
                )
            elif users:
                yield Finding(
                    str(credential.pk), f"The credential {credential.pk} is on hold.", detail=used_by
                )

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        if Credential.objects.filter(pk=incident.key, held_at__lte=incident.opened_at).exists():
            return "No enabled workflow here uses the credential any more."
        return "The credential is no longer on hold."


def _is_good(rule: AlertRule, run: EndedRun) -> bool:
    return run.outcome == RunOutcome.OK or (run.outcome == RunOutcome.PARTIAL and not rule.partial_is_bad)


def _close_with(watch: Watch, run: EndedRun) -> None:
    watch.close(
        str(run.workflow_id), f"'{watch.workflows[run.workflow_id].name}' has succeeded again.", run.id
    )


def _live_runs() -> QuerySet[Execution]:
    return counted_runs().filter(status__in=LIVE)


def _oldest_live_runs() -> dict[UUID, datetime]:
    return dict(_live_runs().values_list("workflow").annotate(since=Min(_SINCE)))


def _last_successes() -> dict[UUID, dict[UUID, datetime]]:
    """By rule and workflow. Only for `check`, which comes after every rule has counted."""
    found: dict[UUID, dict[UUID, datetime]] = defaultdict(dict)
    for rule_id, workflow_id, at in AlertTally.objects.values_list("rule", "workflow", "succeeded_at"):
        found[rule_id][workflow_id] = at
    return found


def _tallies(watch: Watch, workflow_ids: set[UUID]) -> dict[UUID, AlertTally]:
    """Those that are missing start now."""
    if not workflow_ids:
        return {}
    stored = {each.workflow_id: each for each in watch.rule.tallies.filter(workflow__in=workflow_ids)}
    new = [
        AlertTally(rule=watch.rule, workflow_id=pk, succeeded_at=watch.now)
        for pk in workflow_ids - stored.keys()
    ]
    return stored | {each.workflow_id: each for each in AlertTally.objects.bulk_create(new)}


def _forget_all_but(watch: Watch, workflow_ids: Iterable[UUID]) -> None:
    kept = set(workflow_ids)
    if gone := watch.round.cached(_last_successes)[watch.rule.pk].keys() - kept:
        watch.rule.tallies.filter(workflow__in=gone).delete()
    for key in [key for key, incident in watch.incidents.items() if incident.workflow_id not in kept]:
        watch.close(key, NO_LONGER_WATCHED)


def _what_went_wrong(run_id: UUID) -> str:
    """From the stored texts, which are masked."""
    if message := Execution.objects.filter(pk=run_id).values_list("error_message", flat=True).first():
        return message
    steps = Step.objects.filter(execution=run_id)
    for name, error in (steps.filter(status=Status.FAILED) | steps.filter(is_partial=True)).values_list(
        "name", "error"
    )[:1]:
        return f"Step '{name}': {error or 'part of its work failed.'}"
    return ""


def _held_credentials() -> list[tuple[Credential, set[str]]]:
    """Each with the ways in which a step can name a machine whose default it is."""
    found = []
    for credential in Credential.objects.exclude(held_at=None):
        machines = Machine.objects.filter(default_credential=credential).values_list("pk", "name", "hostname")
        found.append((credential, {str(name).lower() for names in machines for name in names}))
    return found


def _uses(workflow: WatchedWorkflow, credential: Credential, its_targets: set[str]) -> bool:
    if not (workflow.is_enabled and workflow.published_version_id):
        return False
    ids, targets = _named_in(workflow.published_version_id)
    return credential.pk in ids or not its_targets.isdisjoint(targets)


@lru_cache(maxsize=20_000)
def _named_in(version_id: UUID) -> tuple[set[UUID], list[str]]:
    """Ids anywhere, so that it holds for every node type and for loop bodies. A version never changes."""
    version = WorkflowVersion.objects.filter(pk=version_id).values_list("definition_json", flat=True)
    targets = Dependency.objects.filter(version=version_id, kind="machine").values_list("written", flat=True)
    return set(map(UUID, _GUID.findall(version.first() or ""))), [each.lower() for each in targets]
