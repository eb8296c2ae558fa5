"""Writes the manual's page of all settings."""

from nodepilot.settings.variables import SECTIONS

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


def settings_page() -> str:
    lines = [_INTRODUCTION]
    for section in SECTIONS:
        lines += [f"## {section.title}\n", "| Variable | Default | Meaning |", "| --- | --- | --- |"]
        lines += [
            f"| `NODEPILOT_{each.name}` | {each.default} | {each.about} |" for each in section.variables
        ]
        lines.append("")
    return "\n".join(lines)
