from nodepilot.core.changes import Unshown
from workflows.definition.catalog import Manner
from workflows.definition.stored_names import VARIABLE
from workflows.models import GlobalVariable
from workflows.models.base import named
from workflows.resources.registry import Kind, Meaning, register


@register
class GlobalVariables(Kind[GlobalVariable]):
    model = GlobalVariable
    route = "global-variables"
    audit_name = "global"
    used_as = VARIABLE
    position = 30
    verb = "workflows.resources.globals.verbs.save_global"
    admin = "workflows.resources.globals.admin.GlobalVariableAdmin"
    api = "workflows.resources.globals.api.Globals"

    def audited(self, row: GlobalVariable) -> dict[str, object]:
        return super().audited(row) | {"value": Unshown(row.stored_value)}

    def is_free(self, row: GlobalVariable) -> bool:
        return not row.is_secret

    def meaning(self, written: str, manner: Manner) -> Meaning:
        found = named(self.rows().only("name"), written)
        if manner == Manner.EXACT and found and found.name != written:
            return Meaning()
        return Meaning(found, "an input or an earlier step" if manner == Manner.CONTESTED else "")
