"""What our commands share."""

import json
import re
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser, DjangoHelpFormatter
from django.db import Error

from nodepilot.core.errors import Refusal
from nodepilot.core.outages import is_outage
from workflows.definition.values import Json, indented

INVALID_INPUT = 2
_INTERRUPTED = 130


def in_ascii(value: Json) -> str:
    """Exact JSON that passes through a console of any code page."""
    return re.sub(r"[^\x00-\x7e]+", lambda found: json.dumps(found[0])[1:-1], indented(value))


class NodePilotCommand(BaseCommand):
    """Turns a refusal into one message and exit code 2, and an outage into one message and 1."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = set(DjangoHelpFormatter.show_last)

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except Refusal as error:
            raise CommandError(str(error), returncode=INVALID_INPUT) from None
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=_INTERRUPTED) from None
        except Error as error:
            if not is_outage(error):
                raise
            raise CommandError(f"The database is unavailable: {error}") from None
