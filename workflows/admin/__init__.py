"""The admin pages of workflows and global variables."""

from workflows.admin import global_variables, workflow_list

__all__ = ["global_variables", "workflow_list"]
