"""The `nodepilot` command, which is also `manage.py`."""

import sys
from contextlib import ExitStack
from importlib.metadata import version

from django.core.exceptions import ImproperlyConfigured
from django.core.management import ManagementUtility, load_command_class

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
    "backup",
    "restore",
    "prune",
    "keys",
    "reference",
)
_WITHOUT_INSTALLATION = ("run", "rehearse", "validate", "reference", "help", "--help", "-h")


class _Utility(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only:
            return super().main_help_text(commands_only)
        ours = [f"    {name:<10}{load_command_class('nodepilot', name).help}" for name in _OUR_COMMANDS]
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
