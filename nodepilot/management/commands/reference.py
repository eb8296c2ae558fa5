from typing import Any

from nodepilot.management.base import NodePilotCommand
from workflows.definition.catalog import catalog
from workflows.definition.reference import reference_page


class Command(NodePilotCommand):
    help = "Print the reference of all node types, those of plug-ins included, as Markdown."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(reference_page(catalog))
