import json
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from nodepilot import preparing
from nodepilot.core.fields import storable
from nodepilot.management.base import INVALID_INPUT, NodePilotCommand
from workflows.portability.bundle import read_file
from workflows.portability.importing import import_workflows


class Command(NodePilotCommand):
    help = "Import the workflows in a file. They arrive disabled."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="Report what would happen; store nothing.")
        parser.add_argument("--json", action="store_true", help="Print the API's response.")

    def handle(self, *args: Any, **options: Any) -> None:
        items = read_file(options["file"])
        preparing.migrate()
        result = import_workflows(None, items, dry_run=options["dry_run"])
        report = result.as_json()
        if options["json"]:
            self.stdout.write(json.dumps(report, indent=2))
        else:
            for each in result.imported:
                name = each.workflow.name
                self.stdout.write(
                    f"Would import '{name}'"
                    if options["dry_run"]
                    else f"Imported '{name}' ({each.workflow.pk})"
                )
            for warning in report["warnings"]:
                self.stdout.write(storable(f"warning: {warning}"))
        for error in result.errors:
            self.stderr.write(storable(f"error: {error}"))
        if result.skipped:
            sys.exit(INVALID_INPUT)
