"""The three ways to log on. Basic is left out, because it cannot encrypt messages."""

from importlib import import_module
from types import ModuleType
from typing import cast

from requests.auth import AuthBase
from requests_ntlm import HttpNtlmAuth

from executions.connectors.transport import Account, Endpoint, TransportError


def authentication_for(endpoint: Endpoint, account: Account | None) -> AuthBase:
    if endpoint.auth == "kerberos":
        return _kerberos(endpoint, account)
    if not (account and account.username and account.password):
        raise _unusable(
            f"Logging on to {endpoint.hostname} with '{endpoint.auth}' needs a credential with a user name "
            "and a password. Give one to the step or to the machine."
        )
    if endpoint.auth == "credssp":
        extra = _extra("requests_credssp", "CredSSP")
        return cast(AuthBase, extra.HttpCredSSPAuth(account.username, account.password))
    return HttpNtlmAuth(account.username, account.password, send_cbt=True)


def _kerberos(endpoint: Endpoint, account: Account | None) -> AuthBase:
    """Uses a ticket that this server already holds. The account only picks the principal."""
    extra = _extra("winrm.vendor.requests_kerberos", "Kerberos")
    authentication = extra.HTTPKerberosAuth(
        mutual_authentication=extra.REQUIRED,
        force_preemptive=True,
        principal=account.username if account else None,
        sanitize_mutual_error_response=False,
    )
    if not (endpoint.use_tls or authentication.winrm_encryption_available):
        raise _unusable(
            "This server's Kerberos library cannot encrypt messages. Turn on TLS for the machine."
        )
    return cast(AuthBase, authentication)


def _extra(module: str, method: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise _unusable(
            f"{method} is not installed on this server. Install nodepilot[{method.lower()}]."
        ) from error


def _unusable(message: str) -> TransportError:
    return TransportError(message, "setup", permanent=True)
