from typing import Any

from django.core.management.base import CommandParser

from nodepilot.management.base import NodePilotCommand
from nodepilot.settings.reference import settings_page
from workflows.definition.catalog import catalog
from workflows.definition.reference import reference_page


class Command(NodePilotCommand):
    help = (
        "Print the reference of all node types, those of plug-ins included, or of all settings, as Markdown."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("subject", nargs="?", choices=["node-types", "settings"], default="node-types")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(settings_page() if options["subject"] == "settings" else reference_page(catalog))
