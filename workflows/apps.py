from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_delete


class WorkflowsConfig(AppConfig):
    name = "workflows"

    def ready(self) -> None:
        from workflows.models import Credential, Folder, GlobalVariable, Machine, Workflow
        from workflows.models.connection import Connection
        from workflows.models.folder import create_root_folder
        from workflows.verbs.grants import forget_grants

        post_migrate.connect(create_root_folder, sender=self)
        for model in (Connection, Credential, Folder, GlobalVariable, Machine, Workflow):
            pre_delete.connect(forget_grants, sender=model)
