from collections.abc import Mapping

from workflows.definition.values import Json, to_text
from workflows.models import Machine
from workflows.resources.registry import Kind, register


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
