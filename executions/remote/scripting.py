"""Runs PowerShell for a step: on its target machine, or else on the server."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from django.conf import settings

from executions.activities.contract import Failure, Scarce, StepContext, StepError
from executions.activities.failures import PermanentError
from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.powershell.errors import (
    CapExceeded,
    HostFailed,
    HostLost,
    PowerShellMissing,
    RequestTooLarge,
)
from executions.connectors.powershell.host import NO_CAPS, Caps
from executions.connectors.powershell.locate import executable_for
from executions.connectors.powershell.pool import shared_pool
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.sharing import Owner
from executions.remote.sessions import run_remotely
from executions.remote.slots import Caller
from executions.remote.targets import target_of
from workflows.definition.templates import Placeholder
from workflows.definition.values import Json, parse

_SLOT = "{{arguments}}"
_WAITING = "Waiting for a free PowerShell host."


def is_remote(step: StepContext) -> bool:
    return target_of(step) is not None


def _has_result(reply: Reply) -> bool:
    """Our own scripts catch their errors, and answer with them."""
    return not reply.output.startswith('{"Error":')


def run_request(
    request: Request,
    reply: Reply,
    step: StepContext,
    *,
    succeeded: Callable[[Reply], bool] = _has_result,
    reads_only: bool = False,
    engine: str = "auto",
    isolated: bool = False,
    caps: Caps = NO_CAPS,
) -> None:
    """Announces the effect just before sending, unless the script only reads.

    `engine`, `isolated` and `caps` apply on the server alone. The script's own errors are in the reply.
    A host ends with a script that had errors, or that has not `succeeded` for another reason.
    """
    before_send = step.stop.check if reads_only else step.before_effect
    try:
        if target := target_of(step):
            run_remotely(target, PowerShellCommand(request, reply), step, before_send)
        else:
            run_locally(
                request, reply, step, before_send, step.workflow_id, succeeded, engine, isolated, caps
            )
    except StepError as error:
        if reads_only and error.kind is Failure.UNKNOWN:
            error.kind = Failure.TRANSIENT
        raise


def run_shipped(
    step: StepContext, *scripts: Path, arguments: Mapping[str, Json], reads_only: bool, most_bytes: int = 0
) -> Json:
    """Run one of our own scripts, and return the one object that it emits. Any error fails the step.

    The last script begins with `param($Arguments)`; the others define functions for it.
    """
    request, reply = shipped_request(scripts, arguments, most_bytes or step.result_limit)
    run_request(request, reply, step, reads_only=reads_only)
    return shipped_result(reply)


def shipped_request(
    scripts: tuple[Path, ...], arguments: Mapping[str, Json], most_bytes: int
) -> tuple[Request, Reply]:
    code = _compose(scripts)
    slot = Placeholder(code.index(_SLOT), code.index(_SLOT) + len(_SLOT), dict(arguments))
    reply = Reply(most_bytes)
    try:
        return Request(code, reply.limit, [slot], capture=None), reply
    except RequestTooLarge as error:
        raise PermanentError(str(error)) from None


def shipped_result(reply: Reply) -> Json:
    if reply.overflow:
        raise PermanentError(reply.overflow)
    if reply.failed or not reply.output:
        raise StepError(reply.error or "PowerShell ended without a result.")
    answer = parse(reply.output)
    if "Error" in answer:
        raise StepError(answer["Error"])
    return answer["Result"]


@cache
def _compose(scripts: tuple[Path, ...]) -> str:
    *libraries, script = (path.read_text(encoding="ascii") for path in scripts)
    # One block around it all, so that no variable is captured and sent back.
    return (
        f"& {{ param($Given)\n{''.join(libraries)}\n"
        f"try {{ $answer = @{{ Result = & {{\n{script}\n}} $Given }} }}\n"
        "catch { $answer = @{ Error = $_.Exception.Message } }\n"
        "ConvertTo-Json $answer -Depth 12 -Compress\n"
        f"}} {_SLOT}"
    )


def run_locally(
    request: Request,
    reply: Reply,
    step: Caller,
    before_send: Callable[[], None],
    owner: Owner = None,
    succeeded: Callable[[Reply], bool] = _has_result,
    engine: str = "auto",
    isolated: bool = False,
    caps: Caps = NO_CAPS,
) -> None:
    try:
        with shared_pool(settings.NODEPILOT_PWSH_HOSTS).lease(
            executable_for(engine),
            step.stop,
            owner,
            isolated=isolated,
            waiting=lambda holder: step.queued(_WAITING, Scarce("PowerShell hosts", holder)),
            starting=lambda: step.queued("Starting PowerShell."),
        ) as host:
            before_send()
            host.run(request, reply, step.stop, caps)
            if not (reply.refused or succeeded(reply)):
                host.note_failure()
    except PowerShellMissing as error:
        raise PermanentError(str(error)) from None
    except (HostFailed, CapExceeded) as error:
        raise StepError(str(error)) from None
    except HostLost as error:
        raise StepError(f"{error} The outcome is unknown.", Failure.UNKNOWN) from None
