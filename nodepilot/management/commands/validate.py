import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.management.base import INVALID_INPUT, NodePilotCommand
from workflows.definition.validation import validate
from workflows.portability.bundle import Item
from workflows.portability.formats import read_path


class Command(NodePilotCommand):
    help = "Report the errors and warnings in workflow files or SCOrch exports, without running them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        is_valid = True
        for path in options["files"]:
            try:
                items = read_path(path).items
            except Refusal as error:
                self.stderr.write(f"error: {error}")
                is_valid = False
                continue
            for item in items:
                is_valid &= self._check(item, f"{path}: {item.place}")
        if not is_valid:
            sys.exit(INVALID_INPUT)

    def _check(self, item: Item, place: str) -> bool:
        try:
            report = validate(item.draft().definition)
        except Refusal as error:
            self.stderr.write(storable(f"error: {place}: {error}"))
            return False
        for problem in report.errors:
            self.stderr.write(storable(f"error: {place}: {problem}"))
        for warning in (*item.warnings, *report.warnings):
            self.stdout.write(storable(f"warning: {place}: {warning}"))
        if not report.errors:
            self.stdout.write(storable(f"ok: {place}"))
        return not report.errors
