from workflows.models.global_variable import GlobalVariable
from workflows.models.workflow import Workflow, WorkflowVersion

__all__ = ["GlobalVariable", "Workflow", "WorkflowVersion"]
