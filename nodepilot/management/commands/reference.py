from typing import Any

from django.core.management.base import CommandParser

from nodepilot.management.base import NodePilotCommand
from nodepilot.settings.variables import SECTIONS
from workflows.definition.catalog import catalog
from workflows.definition.reference_page import reference_page

_INTRODUCTION = """# Settings

<!-- Made by `nodepilot reference settings > docs/reference/settings.md`. Edit the declarations. -->

Settings are environment variables, which each process reads when it starts:

```sh
NODEPILOT_KEEP_RUNS_DAYS=90 NODEPILOT_FILE_ROOTS=/srv/in,/srv/out nodepilot serve
```

Separate the items of a list with commas, and write a switch as `true` or `false`. An empty variable counts as
not set. `nodepilot doctor` finds misspelt names, and [Deployment](../operating/deployment.md#install) shows
an environment file for a service.
"""


class Command(NodePilotCommand):
    help = (
        "Print the reference of all node types, those of plug-ins included, or of all settings, as Markdown."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("subject", nargs="?", choices=["node-types", "settings"], default="node-types")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(settings_page() if options["subject"] == "settings" else reference_page(catalog))


def settings_page() -> str:
    lines = [_INTRODUCTION]
    for section in SECTIONS:
        lines += [f"## {section.title}\n", "| Variable | Default | Meaning |", "| --- | --- | --- |"]
        lines += [
            f"| `NODEPILOT_{each.name}` | {each.default} | {each.about} |" for each in section.variables
        ]
        lines.append("")
    return "\n".join(lines)
