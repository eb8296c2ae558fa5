from importlib import import_module

from django.apps import AppConfig

from nodepilot.core.discovery import import_modules_of


class TriggersConfig(AppConfig):
    name = "triggers"

    def ready(self) -> None:
        import_modules_of("triggers.types")
        import_module("triggers.registering")
        # These need the models.
        from executions.cluster import chores, long_tasks
        from triggers.watching.tasks import WATCHER

        long_tasks.registered.append(WATCHER)
        chores.with_housekeeping.add("triggers.watching.tasks.prune")
