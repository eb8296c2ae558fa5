"""Runs one PowerShell request on a step's target."""

from collections.abc import Callable

from executions.activities.contract import Failure, StepContext, StepError
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.transport import OutcomeUnknown, QuotaExceeded, StopNotConfirmed, TransportError
from executions.remote import guard
from executions.remote.sessions import logged_on
from executions.remote.slots import host_slot
from executions.remote.targets import Target

_QUOTA_PAUSES_SECONDS = (1, 2, 4, 8, 15, 30, 30, 30)


def run_remotely(
    target: Target, request: Request, reply: Reply, step: StepContext, before_send: Callable[[], None]
) -> None:
    if target.credential:
        guard.require_usable(target.credential)
    pauses = iter(_QUOTA_PAUSES_SECONDS)
    with host_slot(target.machine.hostname, step):
        while True:
            try:
                with logged_on(target, step) as session:
                    session.run(request, reply, before_send)
                return
            except TransportError as error:
                # Others use the host's quotas too. Nothing was sent, so waiting is safe.
                if not isinstance(error, QuotaExceeded) or (pause := next(pauses, None)) is None:
                    raise StepError(explain(error, target), _kind_of(error)) from None
                with step.queued(f"Waiting, because '{target.machine}' is at a WinRM quota."):
                    step.stop.wait(pause)
                step.stop.check()


def explain(error: TransportError, target: Target) -> str:
    if error.logon_denied and target.credential and target.machine.authentication != "kerberos":
        return (
            f"{error} The credential '{target.credential}' is now on hold, so that the account is not "
            "locked out. Change its password, or have an admin release it."
        )
    return str(error)


def _kind_of(error: TransportError) -> Failure:
    if isinstance(error, OutcomeUnknown | StopNotConfirmed):
        return Failure.UNKNOWN
    return Failure.PERMANENT if error.permanent else Failure.TRANSIENT
