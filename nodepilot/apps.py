from django.apps import AppConfig


class NodePilotConfig(AppConfig):
    name = "nodepilot"

    def ready(self) -> None:
        from executions.cluster.chores import with_housekeeping

        with_housekeeping.add("nodepilot.operations.metrics.totals.keep_up")
        with_housekeeping.add("nodepilot.operations.retention.prune_for_a_moment")
