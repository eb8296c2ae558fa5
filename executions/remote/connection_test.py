"""The verb behind "Test connection"."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from django.utils import timezone

from executions.activities.contract import StepError
from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import StopToken, TimeIsUp, within
from executions.connectors.transport import TransportError
from executions.remote.sessions import explain, logged_on
from executions.remote.targets import target_for
from nodepilot.core import audit
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.rights import Rights

T = TypeVar("T")

_TIME_LIMIT_SECONDS = 60
_MOST_REPLY_BYTES = 65_536


@dataclass(frozen=True)
class ConnectionTest:
    credential: Credential | None
    computer_name: str = ""
    error: str = ""
    stage: str = ""
    """Where it failed: refused (by us, untried), dns, port, tls, logon, access, setup, quota, connection,
    stop, timeout or script."""
    method: str = ""
    """How it logged on, and why not in the preferred way."""

    @property
    def success(self) -> bool:
        return not self.error


class DirectCaller:
    """Stands where a step's context would."""

    def __init__(self) -> None:
        self.stop = StopToken()
        self.redactor = Redactor()

    def query(self, function: Callable[[], T]) -> T:
        return function()

    def queued(self, reason: str, scarce: object = None) -> AbstractContextManager[None]:
        return nullcontext()

    def hide(self, secret: str) -> None:
        self.redactor = self.redactor.including([secret])


def try_connection(
    actor: User | None, machine: Machine, credential: Credential | None = None
) -> ConnectionTest:
    """Logs on and runs a one-line script. Call it outside a transaction: others must see a hold at once."""
    credential = credential or machine.default_credential
    Rights(actor).require_use(machine)
    if credential:
        Rights(actor).require_use(credential)
    tester = DirectCaller()
    stage, text, method = _probe(machine, credential, tester)
    text = shorten(tester.redactor.mask(text), 1000)
    result = (
        ConnectionTest(credential, error=text, stage=stage)
        if stage
        else ConnectionTest(credential, text, method=method)
    )
    machine.checked_at, machine.check_error = timezone.now(), result.error
    Machine.objects.filter(pk=machine.pk).update(
        checked_at=machine.checked_at,
        check_error=result.error,
        checked_with=credential.pk if credential else None,
    )
    audit.record(
        actor, "machine.test", machine, f"as {credential}: {stage or 'ok'}" if credential else stage or "ok"
    )
    return result


def _probe(machine: Machine, credential: Credential | None, tester: DirectCaller) -> tuple[str, str, str]:
    """The stage that failed and its error, or no stage, the computer's name and the way of the logon."""
    reply = Reply(_MOST_REPLY_BYTES)
    command = PowerShellCommand(Request("[Environment]::MachineName", _MOST_REPLY_BYTES), reply)
    try:
        target = target_for(machine, credential)
        with within(_TIME_LIMIT_SECONDS, tester.stop) as tester.stop, logged_on(target, tester) as session:
            session.run(command, tester.stop.check)
    except StepError as error:
        return "refused", str(error), ""
    except TransportError as error:
        return error.stage, explain(error, target), ""
    except TimeIsUp:
        return "timeout", f"'{machine}' gave no answer within {_TIME_LIMIT_SECONDS} seconds.", ""
    if reply.failed or not reply.output:
        return "script", f"The logon worked, but PowerShell did not. {reply.error}".strip(), ""
    reason = session.fallback_reason and f" (not Kerberos: {session.fallback_reason})"
    return "", reply.output, session.method + reason
