"""Where a hybrid step runs."""

from executions.activities.contract import Failure, StepContext, StepError

_THIS_SERVER = ("", ".", "localhost", "127.0.0.1", "::1", "[::1]")


def require_local(step: StepContext) -> None:
    """Work meant for another machine or account must never run on the server instead."""
    if step.target.lower() not in _THIS_SERVER:
        problem = f"This step targets '{step.target}'"
    elif step.node.target and not step.target:
        problem = "This step's target expanded to nothing"
    elif step.target and step.credential_id:
        problem = "This step names a credential"
    else:
        return
    raise StepError(
        f"{problem}, but steps can only run on the server itself: WinRM is not available. "
        "Remove the target and credential, or use 'localhost'.",
        Failure.PERMANENT,
    )
