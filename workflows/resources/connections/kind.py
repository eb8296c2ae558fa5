from workflows.models.connection import Connection
from workflows.resources.registry import Kind, register


@register
class Connections(Kind[Connection]):
    model = Connection
    name = "connection"
    by_name = True
    route = "connections"
    position = 40
    verb = "workflows.resources.connections.verbs.save_connection"
    admin = "executions.resources.connections.admin.ConnectionAdmin"
    api = "executions.resources.connections.api.Connections"

    def detail(self, row: Connection) -> str:
        return row.get_provider_display()
