import django_stubs_ext
from django.apps import AppConfig

# This app is the first. In the settings, this would load the admin into the supervisor.
django_stubs_ext.monkeypatch()


class NodePilotConfig(AppConfig):
    name = "nodepilot"

    def ready(self) -> None:
        from executions.cluster.chores import with_housekeeping

        with_housekeeping.add("nodepilot.operations.metrics.totals.keep_up")
        with_housekeeping.add("nodepilot.operations.retention.prune_for_a_moment")
