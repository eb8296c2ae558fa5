"""The checks of this host and its settings."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.core import checks
from django.db import connection

from executions.connectors.powershell.errors import PowerShellMissing
from executions.connectors.powershell.locate import executable_for
from nodepilot.operations.doctor.findings import Finding, error, ok, warning
from nodepilot.settings.variables import SECTIONS

_MIB = 1024 * 1024
_LITTLE_SPACE, _NO_SPACE = 1024 * _MIB, 100 * _MIB
_SECONDS_FOR_POWERSHELL = 60


def powershell() -> Iterator[Finding]:
    try:
        program = executable_for("auto")
    except PowerShellMissing as missing:
        yield warning("Steps that need PowerShell on this host will fail.", str(missing))
        return
    command = [program, "-NoProfile", "-NonInteractive", "-Command", "$PSVersionTable.PSVersion.ToString()"]
    advice = "Start it by hand as this user to see why, or set NODEPILOT_PWSH."
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_FOR_POWERSHELL
        )
    except (OSError, subprocess.TimeoutExpired) as failure:
        yield error(f"{program} does not start: {failure}", advice)
        return
    if done.returncode == 0 and (found := re.search(rb"\d+\.\d+[\d.]*", done.stdout)):
        yield ok(f"PowerShell {found[0].decode()} starts from {program}.")
    else:
        yield error(f"{program} gave no version, and ended with code {done.returncode}.", advice)


def configuration() -> Iterator[Finding]:
    found = [*_misspelt_variables(), *_address(), *_files()]
    yield from found or [ok(f"Nothing is amiss for {settings.NODEPILOT_URL}.")]


def _misspelt_variables() -> Iterator[Finding]:
    known = {variable.name for section in SECTIONS for variable in section.variables}
    given = {name.removeprefix("NODEPILOT_") for name in os.environ if name.startswith("NODEPILOT_")}
    for name in sorted(given - known):
        close = get_close_matches(name, known, 1)
        advice = f"Did you mean NODEPILOT_{close[0]}?" if close else "Remove it."
        yield warning(f"NODEPILOT_{name} is not a setting.", advice)


def _address() -> Iterator[Finding]:
    public = urlsplit(settings.NODEPILOT_URL)
    if public.scheme == "https":
        if not settings.NODEPILOT_TRUSTED_PROXIES:
            message = "All clients count as the proxy's address, so one can lock the others out."
            yield warning(message, "Set NODEPILOT_TRUSTED_PROXIES to the number of proxies.")
        if not settings.SECURE_SSL_REDIRECT:
            advice = "Have the proxy send X-Forwarded-Proto, and set NODEPILOT_HTTPS_ONLY."
            yield warning("Browsers are not told to keep to HTTPS.", advice)
            return
        for problem in checks.run_checks(include_deployment_checks=True, tags=[checks.Tags.security]):
            yield warning(problem.msg, problem.hint or "See `nodepilot check --deploy`.")
    elif public.hostname not in ("localhost", "127.0.0.1", "::1"):
        message = f"{settings.NODEPILOT_URL} is plain HTTP, so passwords cross the network in the clear."
        yield warning(message, "Put a TLS proxy in front, and set NODEPILOT_URL to its address.")


def _files() -> Iterator[Finding]:
    home: Path = settings.NODEPILOT_HOME
    for path in home.glob("*.key") if os.name == "posix" else ():
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield warning(f"Other users have rights on {path}.", f"Run `chmod 600 {path}`.")
    if (authorities := settings.NODEPILOT_CA_FILE) and not os.access(authorities, os.R_OK):
        yield error(
            f"NODEPILOT_CA_FILE names {authorities}, which cannot be read.", "Correct the path or its rights."
        )


def disk() -> Iterator[Finding]:
    """The free space on PostgreSQL's disk cannot be seen from here."""
    folder = Path(connection.settings_dict["NAME"]).parent
    if connection.vendor != "sqlite" or not folder.is_dir():
        folder = settings.NODEPILOT_HOME
    free = shutil.disk_usage(folder).free
    message = f"{free // _MIB:,} MiB are free in {folder}."
    if free >= _LITTLE_SPACE:
        yield ok(message)
    else:
        advice = "Make room. A lower NODEPILOT_KEEP_RUNS_DAYS stops the growth, but shrinks no file."
        yield (error if free < _NO_SPACE else warning)(message, advice)
