from nodepilot.core.changes import Unshown
from workflows.models import GlobalVariable
from workflows.resources.registry import Kind, register


@register
class GlobalVariables(Kind[GlobalVariable]):
    model = GlobalVariable
    route = "global-variables"
    audit_name = "global"
    position = 30
    verb = "workflows.resources.globals.verbs.save_global"
    admin = "workflows.resources.globals.admin.GlobalVariableAdmin"
    api = "workflows.resources.globals.api.Globals"

    def audited(self, row: GlobalVariable) -> dict[str, object]:
        return super().audited(row) | {"value": Unshown(row.stored_value)}

    def is_free(self, row: GlobalVariable) -> bool:
        return not row.is_secret
