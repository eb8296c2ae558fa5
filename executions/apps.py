from importlib.metadata import entry_points

from django.apps import AppConfig

from nodepilot.core.discovery import import_modules_of
from workflows import hooks as workflow_hooks


def _mask_earlier_runs(name: str, values: set[str], **_: object) -> None:
    from executions.masking.sweeps import global_became_secret

    global_became_secret(name, values)


def _extend_engine() -> None:
    from executions.debugging import breakpoints, overrides
    from executions.engine import hooks
    from executions.engine.storage import lifecycle
    from executions.once import guard, keys

    hooks.breakpoints_of, hooks.override = breakpoints.Breakpoints, overrides.override
    hooks.check_key, hooks.leave_key = guard.check_key, guard.leave_key
    lifecycle.before_closing.append(keys.release_all)


def _extend_used_by() -> None:
    from executions.alerts.dependents import open_incidents_of, rules_of
    from executions.once.dependents import keys_of
    from workflows.dependencies import relations

    relations.link_finders.append(rules_of)
    relations.loss_finders += [open_incidents_of, keys_of]


class ExecutionsConfig(AppConfig):
    name = "executions"
    verbose_name = "Runs"

    def ready(self) -> None:
        from executions.cluster import chores, hooks
        from workflows.resources.globals.values import became_secret

        hooks.connect()
        _extend_engine()
        _extend_used_by()
        chores.on_heartbeat.add("executions.alerts.evaluation.evaluate")
        chores.on_heartbeat.add("executions.alerts.sending.start_senders")
        chores.on_heartbeat.add("executions.masking.sweeps.carry_on")
        workflow_hooks.run_figures = "executions.api.recent_runs.RunFiguresSerializer"
        became_secret.connect(_mask_earlier_runs)
        chores.with_housekeeping.add("executions.alerts.incidents.forget_old_incidents")
        chores.with_housekeeping.add("executions.search.indexing.keep_up")

        for subject in ("flow", "data", "files", "windows", "ai"):
            import_modules_of(f"executions.activities.{subject}")
        for plugin in entry_points(group="nodepilot.activities"):
            plugin.load()
