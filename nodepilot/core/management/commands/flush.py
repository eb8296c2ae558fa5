from typing import Any

from django.core.management.commands import flush

from nodepilot.core.append_only import audit_log_unguarded


class Command(flush.Command):
    """Django's command to empty the whole database, which the audit log's triggers would refuse."""

    def handle(self, **options: Any) -> None:
        with audit_log_unguarded(options["database"]):
            super().handle(**options)
