from typing import Any

from cryptography.fernet import Fernet
from django.core.management.base import CommandError, CommandParser

from nodepilot.management.base import NodePilotCommand
from nodepilot.operations.keys import reencrypt


class Command(NodePilotCommand):
    help = "Rotate the key that encrypts stored secrets."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "action",
            choices=["new", "reencrypt"],
            help="new prints a key: put it first in encryption.key or NODEPILOT_ENCRYPTION_KEYS, and restart "
            "every process. reencrypt then moves all stored secrets to it.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["action"] == "new":
            self.stdout.write(Fernet.generate_key().decode())
            return
        moved, unreadable = reencrypt()
        self.stdout.write(f"Encrypted {moved} value(s) with the first key.")
        if unreadable:
            listed = ", ".join(f"{count} in {kind}s" for kind, count in unreadable.items())
            raise CommandError(f"No configured key can read some values, so they are unchanged: {listed}.")
        self.stdout.write("The other keys are no longer needed, except for dumps of the database.")
