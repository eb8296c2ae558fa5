"""Running the scripts that only Windows can run."""

import sys
from collections.abc import Mapping

from executions.activities.contract import Failure, StepContext, StepError
from executions.remote.scripting import is_remote, run_shipped
from workflows.definition.values import Json


def require_windows(step: StepContext) -> None:
    if not is_remote(step) and sys.platform != "win32":
        raise StepError(
            f"This {step.node.type} step needs Windows, and this server does not run Windows. "
            "Give the step a Windows machine as its target.",
            Failure.PERMANENT,
        )


def run_on_windows(step: StepContext, script: str, arguments: Mapping[str, Json], reads_only: bool) -> Json:
    require_windows(step)
    return run_shipped(step, "windows_functions.ps1", script, arguments=arguments, reads_only=reads_only)
