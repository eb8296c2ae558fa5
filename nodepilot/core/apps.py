from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CoreConfig(AppConfig):
    name = "nodepilot.core"
    verbose_name = "System"

    def ready(self) -> None:
        from nodepilot.core.roles import create_roles

        # Permissions appear app by app as each is migrated, so this listens to all of them.
        post_migrate.connect(create_roles)
