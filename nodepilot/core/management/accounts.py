"""Brings Django's commands for accounts into the audit log."""

from typing import Any

from django.core.management.base import BaseCommand
from django.db.models.signals import post_save

from nodepilot.core import audit
from nodepilot.core.models import User


class AuditedAccountCommand(BaseCommand):
    action: str
    detail: str

    def execute(self, *arguments: Any, **options: Any) -> Any:
        # Neither command tells which user it has saved.
        post_save.connect(self._record, sender=User)
        try:
            return super().execute(*arguments, **options)
        finally:
            post_save.disconnect(self._record, sender=User)

    def _record(self, instance: User, **_: Any) -> None:
        audit.record(None, self.action, instance, self.detail)
