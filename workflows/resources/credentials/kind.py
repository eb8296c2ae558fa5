from collections.abc import Mapping

from nodepilot.core.errors import Conflict
from workflows.models import Credential
from workflows.resources.registry import Kind, register


@register
class Credentials(Kind[Credential]):
    model = Credential
    name = "credential"
    route = "credentials"
    roles = {"Operator": ("view", "use", "add", "change")}
    position = 20
    verb = "workflows.resources.credentials.verbs.save_credential"
    admin = "workflows.resources.credentials.admin.CredentialAdmin"
    api = "workflows.resources.credentials.api.Credentials"
    matched_by = "name and account"

    def check_deletion(self, row: Credential) -> None:
        if count := row.default_for.count():
            raise Conflict(f"'{row}' is the default credential of {count} machine(s). Change those first.")

    def audited(self, row: Credential) -> dict[str, object]:
        return super().audited(row) | {"machines": set(row.machines.all())}

    def detail(self, row: Credential) -> str:
        return row.account

    def identify(self, row: Credential) -> Mapping[str, str]:
        return {"identity": f"{row.domain}\\{row.username}"}

    def likeness(self, identity: str) -> str:
        return identity.rpartition("\\")[2]
