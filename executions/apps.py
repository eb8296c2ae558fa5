from importlib.metadata import entry_points

from django.apps import AppConfig

from nodepilot.core.discovery import import_modules_of


class ExecutionsConfig(AppConfig):
    name = "executions"
    verbose_name = "Runs"

    def ready(self) -> None:
        from executions.cluster import hooks  # noqa: F401

        import_modules_of("executions.activities")
        for plugin in entry_points(group="nodepilot.activities"):
            plugin.load()
