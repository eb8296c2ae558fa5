from django.apps import AppConfig
from django.db.models.signals import post_migrate, post_save


class CoreConfig(AppConfig):
    name = "nodepilot.core"
    verbose_name = "System"

    def ready(self) -> None:
        from nodepilot.core.api_tokens import end_tokens_with_account
        from nodepilot.core.append_only import guard_audit_log
        from nodepilot.core.roles import create_roles

        # Permissions appear app by app as each is migrated, so this listens to all of them.
        post_migrate.connect(create_roles)
        post_migrate.connect(guard_audit_log, sender=self)
        post_save.connect(end_tokens_with_account, sender=self.get_model("User"))
