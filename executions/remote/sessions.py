"""The one way to a logged-on session on a machine. It leads through the lockout guard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from django.utils.module_loading import import_string

from executions.activities.contract import Failure, StepContext, StepError
from executions.connectors.transport import (
    AccessDenied,
    Account,
    Command,
    Endpoint,
    LogonDenied,
    OutcomeUnknown,
    QuotaExceeded,
    Session,
    StopNotConfirmed,
    TransportError,
)
from executions.remote import guard
from executions.remote.slots import Caller, host_slot
from executions.remote.targets import Target
from workflows.models import Machine

TRANSPORTS = dict.fromkeys(
    ("negotiate", "ntlm", "kerberos", "credssp"), "executions.connectors.winrm.session.WinRmSession"
)
"""By a machine's way of logging on. Their libraries take a while to import, and most processes need none."""

_AWAITS_DOMAIN = "Until a controller answers, this password is not tried by NTLM again."
_QUOTA_PAUSES_SECONDS = (1, 2, 4, 8, 15, 30, 30, 30)


def run_remotely(
    target: Target, command: Command, step: StepContext, before_send: Callable[[], None]
) -> None:
    if target.credential:
        guard.require_usable(target.credential)
    pauses = iter(_QUOTA_PAUSES_SECONDS)
    with host_slot(target.machine.hostname, step):
        while True:
            try:
                with logged_on(target, step) as session:
                    session.run(command, before_send)
                return
            except TransportError as error:
                # Others use the host's quotas too. Nothing was sent, so waiting is safe.
                if not isinstance(error, QuotaExceeded) or (pause := next(pauses, None)) is None:
                    raise StepError(explain(error, target), _kind_of(error)) from None
                with step.queued(
                    f"Waiting, because '{target.machine}' is at a {_transport(target).name} quota."
                ):
                    step.stop.wait(pause)
                step.stop.check()


@contextmanager
def logged_on(target: Target, caller: Caller) -> Iterator[Session]:
    machine, credential, transport = target.machine, target.credential, _transport(target)
    endpoint = Endpoint(
        machine.hostname,
        machine.port,
        machine.use_tls,
        machine.authentication,
        machine.ca_certificate,
        machine.check_certificate,
    )
    if credential is None:
        transport.reach(endpoint, caller.stop)
        with transport(endpoint, None, caller.stop) as session:
            session.log_on()
            yield session
        return

    guard.require_usable(credential)
    # Before the turn is taken, so that a dead host holds nobody up.
    transport.reach(endpoint, caller.stop)
    permit = guard.wait_for_permit(credential, caller)
    caller.hide(permit.password)
    account = Account(permit.credential.account, permit.password, permit.awaits_domain)
    session = transport(endpoint, account, caller.stop)

    def is_in_doubt() -> bool:
        return session.denial_is_doubtful and permit.credential.kerberos_worked

    def note_good_logon() -> None:
        by_kerberos = session.method == Machine.Authentication.KERBEROS
        caller.query(partial(guard.logged_on, permit, by_kerberos=by_kerberos))

    try:
        with session:
            try:
                session.log_on()
            except (AccessDenied, QuotaExceeded):
                # The password was right.
                note_good_logon()
                raise
            except LogonDenied as error:
                if is_in_doubt():
                    raise TransportError(f"{error} {_AWAITS_DOMAIN}", "logon") from error
                raise
            note_good_logon()
            yield session
    finally:
        if is_in_doubt():
            caller.query(partial(guard.doubted, permit))
        elif session.logon_denied:  # Also by a reconnect, long after a good logon.
            is_kerberos = machine.authentication == Machine.Authentication.KERBEROS
            caller.query(partial(guard.denied, permit, machine.name, by_domain=is_kerberos))
        else:
            caller.query(partial(guard.give_up, permit))


def explain(error: TransportError, target: Target) -> str:
    if error.logon_denied and target.credential:
        return f"{error} {guard.hold_notice(target.credential)}"
    return str(error)


def _transport(target: Target) -> type[Session]:
    transport: type[Session] = import_string(TRANSPORTS[target.machine.authentication])
    return transport


def _kind_of(error: TransportError) -> Failure:
    if isinstance(error, OutcomeUnknown | StopNotConfirmed):
        return Failure.UNKNOWN
    return Failure.PERMANENT if error.permanent else Failure.TRANSIENT
