"""The `nodepilot` command, which is also `manage.py`."""

import sys
from contextlib import ExitStack
from importlib.metadata import version

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, ManagementUtility, load_command_class

from nodepilot.core.booting import set_up_django
from nodepilot.home import throwaway_home

_OUR_COMMANDS = (
    "serve",
    "web",
    "worker",
    "run",
    "rehearse",
    "validate",
    "import",
    "export",
    "doctor",
    "check-machine",
    "backup",
    "restore",
    "prune",
    "keys",
    "reference",
)
_WITHOUT_INSTALLATION = ("run", "rehearse", "validate", "reference", "help", "--help", "-h")


class _Utility(ManagementUtility):
    def fetch_command(self, subcommand: str) -> BaseCommand:
        """A module's name has no hyphen."""
        return super().fetch_command(
            subcommand.replace("-", "_") if subcommand in _OUR_COMMANDS else subcommand
        )

    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only:
            return super().main_help_text(commands_only)
        helps = {name: load_command_class("nodepilot", name.replace("-", "_")).help for name in _OUR_COMMANDS}
        ours = [f"    {name:<15}{text}" for name, text in helps.items()]
        return "\n".join([f"Usage: {self.prog_name} COMMAND [options]", "", *ours, super().main_help_text()])


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "help"
    if command in ("--version", "version"):
        print(version("nodepilot"))
        return
    with ExitStack() as stack:
        if command in _WITHOUT_INSTALLATION:
            stack.enter_context(throwaway_home())
        try:
            # Django would hide a settings error behind "Unknown command".
            set_up_django()
            _Utility(["nodepilot", *sys.argv[1:]]).execute()
        except ImproperlyConfigured as error:
            print(error, file=sys.stderr)
            sys.exit(2)
