from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from nodepilot.management.base import NodePilotCommand
from nodepilot.management.passphrase import add_passphrase_option, read_passphrase
from nodepilot.operations.backups.restoring import check_backup, restore_backup


class Command(NodePilotCommand):
    help = "Fill an empty database, SQLite or PostgreSQL, from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, help="The backup.")
        parser.add_argument("--check", action="store_true", help="Only check that it opens and is whole.")
        parser.add_argument(
            "--cancel-live-runs",
            action="store_true",
            help="Cancel the runs that were live at the backup, so that they repeat nothing they did since.",
        )
        add_passphrase_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        path, passphrase = options["path"], read_passphrase(options["passphrase_file"])
        cancel = options["cancel_live_runs"]
        if options["check"]:
            backup, verdict = check_backup(path, passphrase), "is whole"
        else:
            backup, verdict = restore_backup(path, passphrase, cancel_live_runs=cancel), "is restored"
        made_at = f"{timezone.localtime(backup.made_at):%Y-%m-%d %H:%M:%S %Z}"
        self.stdout.write(f"The backup of {made_at} (release {backup.release}) {verdict}: {backup.contents}.")
        if backup.live_runs and cancel:
            self.stdout.write(f"{backup.live_runs:,} run(s) were live then, and are cancelled.")
        elif backup.live_runs:
            self.stdout.write(
                f"{backup.live_runs:,} run(s) were live then, and carry on when a worker starts. "
                "What they did after the backup, they will do again. "
                "To cancel some first, start only `nodepilot web`."
            )
        if count := backup.contents.unreadable:
            self.stderr.write(f"No key can read {count:,} encrypted value(s). See `nodepilot doctor`.")
