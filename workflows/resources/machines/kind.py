from collections.abc import Iterable, Mapping

from workflows.definition.catalog import Manner
from workflows.definition.slots import as_guid
from workflows.definition.values import Json, to_text
from workflows.models import Machine
from workflows.models.machine import means_the_server
from workflows.resources.registry import Kind, Meaning, register

_SERVER, _NO_LOGON = "the server", "no credential"


@register
class Machines(Kind[Machine]):
    model = Machine
    name = "machine"
    route = "machines"
    roles = {"Viewer": ("view",), "Operator": ("view", "use", "add", "change")}
    position = 10
    verb = "workflows.resources.machines.verbs.save_machine"
    admin = "executions.resources.machines.admin.MachineAdmin"
    api = "executions.resources.machines.api.Machines"
    matched_by = "name and WinRM target"

    def find(self, written: str) -> Machine | None:
        machines = Machine.objects.called(written)
        return machines[0] if len(machines) == 1 else None

    def names_of(self, row: Machine) -> Iterable[str]:
        return *super().names_of(row), row.hostname.strip(" []")

    def meaning(self, written: str, manner: Manner) -> Meaning:
        """As a run finds its target. A host that is not registered is its name in lower case."""
        machines, has_credential = Machine.objects.called(written), manner == Manner.OWN_CREDENTIAL
        if len(machines) > 1 or (as_guid(written) and not machines):
            return Meaning()
        if not machines:
            host = written.strip("[]").lower() if has_credential else ""
            return Meaning(otherwise=_SERVER if means_the_server(written, has_credential) else host)
        [machine] = machines
        has_credential |= machine.default_credential_id is not None
        if means_the_server(machine.hostname, has_credential):
            return Meaning(machine, _SERVER)
        can_log_on = has_credential or machine.authentication == Machine.Authentication.KERBEROS
        return Meaning(machine, "" if can_log_on else _NO_LOGON)

    @staticmethod
    def upsets(before: Meaning, after: Meaning) -> bool:
        """It is no harm to register the host that a step reaches anyway, or to give it a credential."""
        if before.row is None and isinstance(after.row, Machine):
            return before.works and before.otherwise != (after.otherwise or after.row.hostname.lower())
        is_mended = before.otherwise == _NO_LOGON and after == Meaning(before.row)
        return Kind.upsets(before, after) and not is_mended

    def detail(self, row: Machine) -> str:
        return row.hostname

    def identify(self, row: Machine) -> Mapping[str, str]:
        return {"identity": f"{row.hostname}:{row.port}:{'https' if row.use_tls else 'http'}"}

    def likeness(self, identity: str) -> str:
        return identity.rsplit(":", 2)[0]

    def from_listing(self, listed: Mapping[str, Json]) -> Machine:
        machine = super().from_listing(listed)
        machine.port, machine.use_tls = to_text(listed.get("winRmPort")), bool(listed.get("useSsl"))
        return machine
