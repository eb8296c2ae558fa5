from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db.models import Q

from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.management.base import NodePilotCommand
from nodepilot.server import preparing
from workflows.models import Workflow
from workflows.portability.exporting import export_workflows


class Command(NodePilotCommand):
    help = "Export workflows as JSON, with their secrets masked."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("workflows", metavar="WORKFLOW", nargs="*", help="Names or ids. Default: all.")
        parser.add_argument("--with-called", action="store_true", help="Also the workflows that they call.")
        parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="Default: standard output.")

    def handle(self, *args: Any, **options: Any) -> None:
        preparing.migrate()
        named = [Workflow.objects.find(name, drafts=Q()) for name in options["workflows"]]
        chosen = named[0] if len(named) == 1 else named or None
        export = export_workflows(None, chosen, with_called=options["with_called"])
        if not export.items:
            raise Refusal("There is no workflow to export.")
        if path := options["output"]:
            try:
                path.write_bytes(export.as_bytes())
            except OSError as error:
                raise Refusal(f"{path}: {error.strerror}.") from None
        elif binary := getattr(self.stdout, "buffer", None):
            # UTF-8 and LF, whatever the console's code page is.
            binary.write(export.as_bytes())
        else:
            self.stdout.write(export.as_bytes().decode())
        for item in export.items:
            for mask in item.get("masked", ()):
                self.stderr.write(storable(f"masked: '{item['name']}', {mask['path']}"), str)
        for note in export.notes:
            self.stderr.write(storable(f"warning: {note}"), str)
