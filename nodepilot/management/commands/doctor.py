import json
import sys
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from nodepilot.management.base import NodePilotCommand
from nodepilot.operations.doctor import examine
from nodepilot.operations.doctor.findings import Level


class Command(NodePilotCommand):
    help = "Check the database, workers, triggers, keys, PowerShell, settings, disk and clock."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="Print the findings as JSON.")
        parser.add_argument("--strict", action="store_true", help="Exit with 1 for a warning too.")

    def handle(self, *args: Any, **options: Any) -> None:
        found = list(examine())
        worst = max((finding.level for _, finding in found), key=list(Level).index)
        if options["json"]:
            listed = [{"check": check, **asdict(finding)} for check, finding in found]
            self.stdout.write(json.dumps({"status": worst, "findings": listed}, indent=2))
        else:
            for check, finding in found:
                self.stdout.write(f"{finding.level:<9}{check:<12}{finding.message}")
                if finding.advice:
                    self.stdout.write(f"{'':<21}{finding.advice}")
        if worst == Level.ERROR or (worst == Level.WARNING and options["strict"]):
            sys.exit(1)
