import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.utils import timezone

from nodepilot.management.base import NodePilotCommand
from nodepilot.management.passphrase import add_passphrase_option, read_passphrase
from nodepilot.operations.backups.writing import write_backup


class Command(NodePilotCommand):
    help = "Write everything stored, with its keys, to one encrypted file. NodePilot may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", help="A new file, or a folder for one that is named by the time.")
        add_passphrase_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        path = Path(options["path"])
        # A folder that is missing, such as a share that is not mounted, must not turn into a file.
        if path.is_dir() or str(options["path"]).endswith(("/", os.sep)):
            path /= f"nodepilot-{timezone.now():%Y%m%dT%H%M%SZ}.backup"
        contents = write_backup(path, read_passphrase(options["passphrase_file"], is_new=True))
        self.stdout.write(f"Wrote {path}: {contents}, {path.stat().st_size:,} bytes.")
        if contents.unreadable:
            raise CommandError(
                f"No configured key can read {contents.unreadable:,} encrypted value(s), so a restore would "
                "not either. Back up with the server's keys; `nodepilot doctor` says which values they are."
            )
