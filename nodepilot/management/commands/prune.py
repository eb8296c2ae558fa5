from typing import Any

from django.conf import settings

from nodepilot.management.base import NodePilotCommand
from nodepilot.operations.retention import prune
from nodepilot.server import preparing


class Command(NodePilotCommand):
    help = "Delete now all that is past its retention, as workers do bit by bit."

    def handle(self, *args: Any, **options: Any) -> None:
        preparing.migrate()
        deleted = ", ".join(f"{count:,} {name}" for name, count in prune().items())
        self.stdout.write(f"Deleted {deleted or 'nothing'}.")
        if not settings.NODEPILOT_KEEP_RUNS_DAYS:
            self.stdout.write("Runs are kept for ever, since NODEPILOT_KEEP_RUNS_DAYS is not set.")
