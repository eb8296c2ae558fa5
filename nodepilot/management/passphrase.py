"""The passphrase of a backup. It is never an argument, which other users could read."""

import os
import sys
from getpass import getpass
from pathlib import Path

from django.core.management.base import CommandParser

from nodepilot.core.errors import Refusal
from workflows.definition.text import NotText, decode

_VARIABLE = "NODEPILOT_BACKUP_PASSPHRASE"
_SHORTEST = 12


def add_passphrase_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--passphrase-file",
        metavar="FILE",
        type=Path,
        help=f"A file that holds the passphrase. Default: {_VARIABLE}, else it is asked for.",
    )


def read_passphrase(file: Path | None, *, is_new: bool = False) -> str:
    """White space around it never counts, so it is the same whichever way it is given."""
    passphrase = (_from_file(file) if file else os.environ.get(_VARIABLE) or _ask(is_new)).strip()
    if is_new and len(passphrase) < _SHORTEST:
        raise Refusal(f"The passphrase must have {_SHORTEST} characters or more. It protects every secret.")
    return passphrase


def _from_file(file: Path) -> str:
    try:
        return decode(file.read_bytes())
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.") from None
    except NotText as error:
        raise Refusal(f"{file} {error}. Save the passphrase in UTF-8.") from None


def _ask(twice: bool) -> str:
    if not sys.stdin.isatty():
        raise Refusal(f"There is no terminal to ask on. Give --passphrase-file, or set {_VARIABLE}.")
    passphrase = getpass("Passphrase: ")
    if twice and getpass("Once more: ") != passphrase:
        raise Refusal("The two passphrases differ.")
    return passphrase
