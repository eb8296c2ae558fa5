"""Running the scripts that only Windows can run."""

import sys
from collections.abc import Mapping
from pathlib import Path

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from executions.remote.scripting import is_remote, run_shipped
from workflows.definition.values import Json

SCRIPTS = Path(__file__).parent
FUNCTIONS = SCRIPTS / "windows_functions.ps1"


def require_windows(step: StepContext) -> None:
    if not is_remote(step) and sys.platform != "win32":
        raise PermanentError(
            f"This {step.node.type} step needs Windows, and this server does not run Windows. "
            "Give the step a Windows machine as its target."
        )


def run_on_windows(
    step: StepContext, script: str | Path, arguments: Mapping[str, Json], reads_only: bool
) -> Json:
    require_windows(step)
    return run_shipped(step, FUNCTIONS, SCRIPTS / script, arguments=arguments, reads_only=reads_only)
