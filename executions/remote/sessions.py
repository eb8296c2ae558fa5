"""The one way to a logged-on WinRM session. It leads through the lockout guard."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from executions.connectors.transport import AccessDenied, QuotaExceeded
from executions.connectors.winrm.endpoint import Account, Endpoint, reach
from executions.connectors.winrm.session import Session
from executions.remote import guard
from executions.remote.targets import Target
from executions.remote.waiting import Caller, wait_for


@contextmanager
def logged_on(target: Target, caller: Caller) -> Iterator[Session]:
    machine, credential = target.machine, target.credential
    authentication: Any = machine.authentication
    endpoint = Endpoint(
        machine.hostname,
        machine.port,
        machine.use_tls,
        authentication,
        machine.ca_certificate,
        machine.check_certificate,
    )
    # Kerberos uses the worker's ticket, so it neither tries nor proves a password.
    if credential is None or authentication == "kerberos":
        reach(endpoint, caller.stop)
        with Session(
            endpoint, Account(credential.account, "") if credential else None, caller.stop
        ) as session:
            session.log_on()
            yield session
        return

    guard.require_usable(credential)
    # Before the turn is taken, so that a dead host holds nobody up.
    reach(endpoint, caller.stop)
    ask = partial(guard.ask, credential.pk, uuid.uuid4())
    permit = wait_for(lambda: caller.query(ask), caller, f"Waiting while another step tries '{credential}'.")
    caller.hide(permit.password)
    session = Session(endpoint, Account(permit.credential.account, permit.password), caller.stop)
    try:
        with session:
            try:
                session.log_on()
            except (AccessDenied, QuotaExceeded):
                # The password was right.
                caller.query(partial(guard.logged_on, permit))
                raise
            caller.query(partial(guard.logged_on, permit))
            yield session
    finally:
        # Also when a reconnect was denied, long after a good logon.
        denial = partial(guard.denied, permit, machine.name)
        caller.query(denial if session.logon_denied else partial(guard.give_up, permit))
