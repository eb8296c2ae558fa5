"""A credential that the watched workflows need is on hold."""

import re
from collections.abc import Iterator
from functools import lru_cache
from uuid import UUID

from executions.alerts.incidents import Finding
from executions.alerts.watch import Condition, Watch, WatchedWorkflow
from executions.models.alerts import AlertIncident, AlertRule
from workflows.models import Credential, Machine, WorkflowVersion
from workflows.models.folder import ROOT_FOLDER_ID

_GUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)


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
    version = WorkflowVersion.objects.filter(pk=version_id).values_list("definition_json", "targets")
    text, targets = version.first() or ("", [])
    return set(map(UUID, _GUID.findall(text))), targets
