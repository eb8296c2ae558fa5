from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_delete
from django.utils.module_loading import autodiscover_modules

from nodepilot.core.discovery import import_all_named


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from nodepilot.core.models import account_deleted
        from workflows.dependencies.index import index_missing
        from workflows.models import Folder, Workflow
        from workflows.models.folder import create_root_folder
        from workflows.models.workflow import free_locks_of
        from workflows.resources.registry import all_kinds
        from workflows.verbs.grants import forget_grants

        import_all_named("kind", "workflows.resources")
        autodiscover_modules("kind")
        post_migrate.connect(create_root_folder, sender=self)
        post_migrate.connect(index_missing, sender=self)
        account_deleted.connect(free_locks_of)
        for model in [kind.model for kind in all_kinds() if kind.is_grantable] + [Folder, Workflow]:
            pre_delete.connect(forget_grants, sender=model)
