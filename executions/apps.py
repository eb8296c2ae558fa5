from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import iter_modules

from django.apps import AppConfig


class ExecutionsConfig(AppConfig):
    name = "executions"
    verbose_name = "Runs"

    def ready(self) -> None:
        from executions import activities
        from executions.cluster import hooks  # noqa: F401

        for module in iter_modules(activities.__path__):
            import_module(f"{activities.__name__}.{module.name}")
        for plugin in entry_points(group="nodepilot.activities"):
            plugin.load()
