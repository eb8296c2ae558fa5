"""Gets Kerberos tickets: through SSPI on Windows, and elsewhere through the extra `kerberos`.

Nothing is kept, so every logon proves its password, and no step can come by another's ticket.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

import spnego
from spnego.channel_bindings import GssChannelBindings

from executions.connectors.deadline import Deadline
from executions.connectors.policy import is_this_server, literal
from executions.connectors.stopping import Stopped
from executions.connectors.transport import Account, split_account
from executions.connectors.winrm import kerberos_errors
from executions.connectors.winrm.kerberos_errors import KerberosUnusable

T = TypeVar("T")

HAS_SSPI = sys.platform == "win32"
FIND_SECONDS = 5.0
"""For a domain controller's first answer."""
VERDICT_SECONDS = 10.0
"""For the tickets. Neither wait takes more than half of what is left of the logon, so that NTLM has time."""
GRACE_SECONDS = 4.0
"""How long a stop waits for the verdict on a password, which the lockout guard must learn."""

_NETBIOS_LENGTH = 15


def suits(account: Account, host: str) -> bool:
    """Whether these are a domain's account and a machine's name, which is all that Kerberos knows."""
    has_domain = bool(split_account(account.username)[1]) and not _is_local(account, host)
    return has_domain and not (literal(host) or is_this_server(host))


def require_library() -> None:
    if HAS_SSPI:
        return
    try:
        for module in ("gssapi", "krb5"):
            import_module(module)
    except ImportError:
        raise KerberosUnusable(
            "Kerberos is not installed on this server. Install nodepilot[kerberos].", "setup"
        ) from None


def ticket_for(
    account: Account | None, host: str, bindings: GssChannelBindings | None, deadline: Deadline
) -> tuple[spnego.ContextProxy, bytes]:
    """The context, and its token for the machine. Only without an account is the worker's own ticket used."""
    who = _principal(account, host) if account else "the worker"
    if account and not HAS_SSPI:
        _find_controller(who, deadline)
    # Given as text, an empty password would select the worker's tickets.
    secret = spnego.Password(who, account.password) if account else None
    is_proven = False

    def fetch() -> tuple[spnego.ContextProxy, bytes]:
        nonlocal is_proven
        context = spnego.client(
            secret,
            hostname=host,
            service="HTTP",
            channel_bindings=bindings,
            protocol="kerberos",
            options=spnego.NegotiateOptions.wrapping_winrm,
        )
        # SSPI asks the domain only in the next call.
        is_proven = not HAS_SSPI
        return context, context.step() or b""

    deadline.stop.check()
    try:
        return _awaited(fetch, VERDICT_SECONDS, deadline, GRACE_SECONDS)
    except TimeoutError:
        # It may yet count the password as wrong. NTLM then costs one more, but ends the tries with a verdict.
        message = f"The domain controller of {who} did not answer in time."
        raise KerberosUnusable(message, permanent=False, is_proven=is_proven) from None
    except Stopped:
        raise
    except Exception as error:  # Each of the three libraries has errors of its own.
        if is_proven or account is None:
            raise kerberos_errors.of_service_ticket(error, who, host) from error
        raise kerberos_errors.of_password(error, who, host) from error


def _principal(account: Account, host: str) -> str:
    if _is_local(account, host):
        raise KerberosUnusable(
            f"{account.username} is a local account, and Kerberos knows only those of a domain. "
            "Choose NTLM for the machine."
        )
    user, domain = split_account(account.username)
    if HAS_SSPI:
        return f"{user}@{domain}" if "@" in account.username else account.username
    if not (realm := _realm(domain.upper(), host.upper())):
        raise KerberosUnusable(
            f"The domain of the account {user} is not known. Give the credential its domain's DNS name."
        )
    escaped = re.sub(r"[\\/@]", r"\\\g<0>", user)
    return f"{escaped}@{realm}"


def _realm(domain: str, host: str) -> str:
    """A short name stands only for a realm that begins with it. Any other may have a namesake to lock out."""
    if "." in domain:
        return domain
    krb5, labels = import_module("krb5"), host.split(".")
    realms = [] if literal(host) else [".".join(labels[first:]) for first in range(1, len(labels))]
    with suppress(krb5.Krb5Error):
        realms.insert(0, krb5.get_default_realm(krb5.init_context()).decode())
    return next((realm for realm in realms if domain in ("", realm.partition(".")[0].upper())), domain)


def _is_local(account: Account, host: str) -> bool:
    domain, separator, _ = account.username.lower().partition("\\")
    computer = host.lower().partition(".")[0]
    return bool(separator) and domain in (".", "localhost", computer, computer[:_NETBIOS_LENGTH])


def _find_controller(principal: str, deadline: Deadline) -> None:
    """Asks without the password. So a call that is given up on cannot try it later, unseen by the guard."""
    krb5: Any = import_module("krb5")

    def ask() -> None:
        context = krb5.init_context()
        options = krb5.get_init_creds_opt_alloc(context)
        krb5.get_init_creds_opt_set_canonicalize(options, True)
        krb5.get_init_creds_password(context, krb5.parse_name_flags(context, principal.encode()), options)

    try:
        _awaited(ask, FIND_SECONDS, deadline, grace=0)
    except TimeoutError:
        raise kerberos_errors.unreachable(principal) from None
    except krb5.Krb5Error as error:
        if failure := kerberos_errors.of_search(error, principal):
            raise failure from error


def _awaited(call: Callable[[], T], seconds: float, logon: Deadline, grace: float) -> T:
    """The libraries take no timeout and cannot be interrupted. Raises Stopped or TimeoutError."""
    seconds = min(seconds, logon.seconds_left / 2)
    deadline, waiting = Deadline(seconds, logon.stop, overtime=seconds), Deadline(None)
    try:
        with deadline.enforced(waiting.stop.request, grace):
            return waiting.wait_for(call)
    except (Stopped, TimeoutError):
        deadline.stop.check()
        raise TimeoutError from None
