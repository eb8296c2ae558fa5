from django.apps import AppConfig
from django.db.models.signals import post_delete, post_save

from nodepilot.core.discovery import import_all_named


class TriggersConfig(AppConfig):
    name = "triggers"

    def ready(self) -> None:
        from executions.alerts.evaluation import conditions
        from executions.cluster import chores, long_tasks
        from executions.overlap import skip_folders
        from triggers.alerting import UnhealthyTrigger
        from triggers.publishing import follow_globals, follow_workflow
        from triggers.skips import fold_into_previous
        from triggers.watching.tasks import WATCHER

        post_save.connect(follow_workflow, sender="workflows.Workflow")
        for signal in (post_save, post_delete):
            signal.connect(follow_globals, sender="workflows.GlobalVariable")
        conditions[UnhealthyTrigger.name] = UnhealthyTrigger()
        skip_folders.append(fold_into_previous)
        long_tasks.registered.append(WATCHER)
        chores.with_housekeeping.add("triggers.watching.tasks.prune")
        self.load_types()

    def load_types(self) -> None:
        """Loads the packages in `types`, and sets up what they and the triggers of plug-ins declare."""
        from executions.cluster.chores import with_housekeeping
        from triggers.publishing import follow_dependency
        from triggers.types.contract import Trigger
        from workflows.definition.catalog import catalog

        import_all_named("node", "triggers.types")
        for trigger in (each for each in catalog.values() if isinstance(each, Trigger)):
            for chore in trigger.chores:
                with_housekeeping.add(chore)
            for model in trigger.depends_on:
                post_save.connect(follow_dependency, sender=model)
                post_delete.connect(follow_dependency, sender=model)
