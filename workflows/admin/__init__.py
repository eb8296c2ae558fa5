"""The admin pages of workflows, and of what they are kept in and use."""

from workflows.admin import credentials, folders, global_variables, machines, workflow_list

__all__ = ["credentials", "folders", "global_variables", "machines", "workflow_list"]
