from importlib.metadata import entry_points

from django.apps import AppConfig

from nodepilot.core.discovery import import_modules_of
from workflows import hooks as workflow_hooks


def _mask_earlier_runs(name: str, values: set[str], **_: object) -> None:
    from executions.masking.sweeps import global_became_secret

    global_became_secret(name, values)


class ExecutionsConfig(AppConfig):
    name = "executions"
    verbose_name = "Runs"

    def ready(self) -> None:
        from executions.cluster import chores, hooks  # noqa: F401
        from workflows.resources.globals.values import became_secret

        chores.on_heartbeat.add("executions.alerts.evaluation.evaluate")
        chores.on_heartbeat.add("executions.alerts.sending.start_senders")
        chores.on_heartbeat.add("executions.masking.sweeps.carry_on")
        workflow_hooks.run_figures = "executions.api.recent_runs.RunFiguresSerializer"
        became_secret.connect(_mask_earlier_runs)
        chores.with_housekeeping.add("executions.alerts.retention.forget_old_incidents")

        for subject in ("flow", "data", "files", "windows", "ai"):
            import_modules_of(f"executions.activities.{subject}")
        for plugin in entry_points(group="nodepilot.activities"):
            plugin.load()
