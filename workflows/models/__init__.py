from workflows.models import (  # noqa: F401
    calendar,
    connection,
    dependency,
    import_report,
    mcp_server,
    model_profile,
    scenario,
    skill,
)
from workflows.models.credential import Credential
from workflows.models.folder import Folder
from workflows.models.global_variable import GlobalVariable
from workflows.models.machine import Machine
from workflows.models.workflow import Workflow, WorkflowVersion

__all__ = ["Credential", "Folder", "GlobalVariable", "Machine", "Workflow", "WorkflowVersion"]
