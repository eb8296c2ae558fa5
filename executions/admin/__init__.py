"""The admin pages of runs."""

from executions.admin import clusters, run_list

__all__ = ["clusters", "run_list"]
