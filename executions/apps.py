from importlib.metadata import entry_points

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules

from nodepilot.core.discovery import import_modules_of


class ExecutionsConfig(AppConfig):
    name = "executions"
    verbose_name = "Runs"

    def ready(self) -> None:
        from executions.cluster import chores, hooks  # noqa: F401

        chores.on_heartbeat.add("executions.alerts.evaluation.evaluate")
        chores.on_heartbeat.add("executions.alerts.sending.start_senders")
        chores.with_housekeeping.add("executions.alerts.retention.forget_old_incidents")
        # Apps that this one may not import add their alert conditions there.
        autodiscover_modules("alerting")

        import_modules_of("executions.activities")
        for plugin in entry_points(group="nodepilot.activities"):
            plugin.load()
