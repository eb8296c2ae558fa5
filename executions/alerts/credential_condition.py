"""A credential that the watched workflows need is on hold."""

import re
from collections.abc import Iterator
from functools import lru_cache
from uuid import UUID

from executions.alerts.incidents import Finding
from executions.alerts.watch import Condition, Watch, register
from executions.models.alerts import AlertIncident, AlertRule
from workflows.models import Credential, Machine, WorkflowVersion
from workflows.models.folder import ROOT_FOLDER_ID

_GUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)


@register
class CredentialOnHold(Condition):
    """One incident for each credential, however many workflows wait for it."""

    name = AlertRule.Condition.CREDENTIAL_ON_HOLD
    is_per_workflow = False

    def findings(self, watch: Watch) -> Iterator[Finding]:
        for credential in Credential.objects.filter(held_at__lte=watch.now - watch.limit):
            users = _workflows_using(credential, watch)
            is_visible = watch.rights.visible(Credential).filter(pk=credential.pk).exists()
            # Only a run knows which credential a template names, so a rule on everything takes them all.
            if users or (is_visible and watch.rule.folder_id == ROOT_FOLDER_ID):
                name = f"'{credential.name}'" if is_visible else str(credential.pk)
                detail = [
                    credential.hold_reason if is_visible else "",
                    users and f"Used by {', '.join(users)}.",
                ]
                summary = f"The credential {name} is on hold."
                yield Finding(str(credential.pk), summary, detail="\n".join(map(str, filter(None, detail))))

    def resolution(self, watch: Watch, incident: AlertIncident) -> str:
        if Credential.objects.filter(pk=incident.key, held_at__lte=incident.opened_at).exists():
            return "No enabled workflow here uses the credential any more."
        return "The credential is no longer on hold."


def _workflows_using(credential: Credential, watch: Watch) -> list[str]:
    """Those that name it, or a machine whose default it is."""
    machines = Machine.objects.filter(default_credential=credential).values_list("pk", "name", "hostname")
    targets = {str(name).lower() for names in machines for name in names}
    enabled = watch.scope.filter(is_enabled=True).order_by("name")
    return [
        f"'{name}'"
        for name, version_id, written in enabled.values_list(
            "name", "published_version", "published_version__targets"
        )
        if version_id and (targets.intersection(written) or credential.pk in _ids_in(version_id))
    ]


@lru_cache(maxsize=20_000)
def _ids_in(version_id: UUID) -> frozenset[UUID]:
    """Anywhere, so that it holds for every node type and for loop bodies. A version never changes."""
    texts = WorkflowVersion.objects.filter(pk=version_id).values_list("definition_json", flat=True)
    return frozenset(UUID(found) for text in texts for found in _GUID.findall(text))
