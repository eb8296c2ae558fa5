"""Runs the shipped scripts that take paths."""

import os
from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from executions.activities.contract import StepContext
from executions.remote.scripting import is_remote, run_shipped
from workflows.definition.values import Json


def run_file_script(
    step: StepContext,
    *names: str | Path,
    arguments: Mapping[str, Json],
    reads_only: bool,
    most_bytes: int = 0,
) -> Json:
    """As `run_shipped`, with the functions of paths.ps1 and the roots that they enforce.

    A bare name is a script in this folder.
    """
    roots = list(settings.NODEPILOT_FILE_ROOTS)
    if not is_remote(step):
        # Paths through a link are refused, so a root behind one is only reached by its real name.
        roots += [os.path.realpath(root) for root in roots if os.path.isabs(root)]
    arguments = {**arguments, "Roots": roots}
    scripts = (Path(__file__).parent / name for name in ("paths.ps1", *names))
    return run_shipped(step, *scripts, arguments=arguments, reads_only=reads_only, most_bytes=most_bytes)
