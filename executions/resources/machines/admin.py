"""The "Test connection" button, and its result in words."""

from typing import Any

from django.http import Http404, HttpRequest
from django.urls import URLPattern

from executions.remote.connection_test import try_connection
from nodepilot.core.admin.display import badge
from nodepilot.core.admin.pages import actor_of
from nodepilot.core.errors import Refusal
from workflows.admin.access import rights_of
from workflows.models import Credential, Machine
from workflows.resources.machines.admin import MachineAdmin, last_error

# The result is kept in the session, so that reloading its page does not log on again.
_SESSION_KEY = "last_connection_test"
_CHECKS = {"dns": "Name", "port": "Port", "tls": "TLS", "logon": "Logon", "script": "PowerShell"}
_FAILURES = {
    "refused": ("Nothing was tried", "Put that right, then test again."),
    "dns": (
        "The host name was not found",
        "Check its spelling, try the fully qualified name, or enter the IP address.",
    ),
    "port": (
        "The port does not answer",
        "Check that the machine is on, that WinRM listens there (Enable-PSRemoting), "
        "and that no firewall blocks the port.",
    ),
    "tls": (
        "The TLS connection failed",
        "Check that this port speaks TLS and that the host name is in the certificate. "
        "If your own authority issued it, enter that as the CA certificate.",
    ),
    "logon": (
        "The logon failed",
        "Sign in to the machine by hand with this account, then correct the credential to match.",
    ),
    "access": (
        "The account may not use WinRM",
        "The password is right. Add the account to the machine's Administrators, or allow it remote shells.",
    ),
    "setup": (
        "WinRM is not set up for this",
        "Compare the port, TLS and authentication here with 'winrm get winrm/config' on the machine.",
    ),
    "quota": ("The machine is at a WinRM quota", "Wait until other sessions end, or raise its quotas."),
    "timeout": ("The machine did not answer in time", "Check its load and the network, then test again."),
    "script": ("PowerShell did not run", "Check that this account can start powershell.exe on the machine."),
}
_LOST = ("The connection broke off", "Check the network, and whether this port expects TLS. Then test again.")


class TestedMachineAdmin(MachineAdmin):
    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("test", _test)]

    def page_context(self, request: HttpRequest, resource: Machine) -> dict[str, Any]:
        return super().page_context(request, resource) | {"test": _section(request, resource)}


def _test(request: HttpRequest, machine: Machine) -> None:
    rights = rights_of(request)
    rights.require_use(machine)
    credential = None
    if chosen := request.POST.get("credential"):
        credential = Credential.objects.filter(pk__in=rights.visible(Credential)).with_id(chosen)
        if credential is None:
            raise Http404
    elif machine.default_credential and not rights.may_use(machine.default_credential):
        raise Refusal("You are not allowed to use its default credential. Choose another.")
    result = try_connection(actor_of(request), machine, credential)
    request.session[_SESSION_KEY] = {
        "machine": str(machine.pk),
        "credential": chosen,
        "account": result.credential.account if result.credential else "",
        "computer_name": result.computer_name,
        "error": result.error,
        "stage": result.stage,
    }


def _section(request: HttpRequest, machine: Machine) -> dict[str, Any] | None:
    """What the machine's page shows. None for those who may not use the machine."""
    rights, default = rights_of(request), machine.default_credential
    if not rights.may_use(machine):
        return None
    may_be_sent = rights.visible(Credential).filter(is_restricted=False) | rights.visible(Credential).filter(
        pk__in=machine.tied_credentials.all()
    )
    choices = [(str(each.pk), each.name) for each in may_be_sent if rights.may_use(each) and each != default]
    if default and rights.may_use(default):
        choices.insert(0, ("", f"{default} (the default)"))
    elif not default and machine.authentication == Machine.Authentication.KERBEROS:
        choices.insert(0, ("", "The server's Kerberos ticket"))
    is_fresh = request.session.get(_SESSION_KEY, {}).get("machine") == str(machine.pk)
    result = _explained(request.session.pop(_SESSION_KEY), machine) if is_fresh else None
    return {"choices": choices, "result": result, "last_error": last_error(rights, machine)}


def _explained(result: dict[str, Any], machine: Machine) -> dict[str, Any]:
    stage = result["stage"]
    headline, advice = _FAILURES.get(stage, _LOST) if stage else ("", "")
    return {**result, "headline": headline, "advice": advice, "checks": _checks(stage, machine)}


def _checks(stage: str, machine: Machine) -> list[str]:
    """A badge for each thing that must work, in order. None if the failure does not say how far it got."""
    failed = "script" if stage in ("access", "quota") else stage
    order = [each for each in _CHECKS if each != "tls" or machine.use_tls or failed == "tls"]
    if failed and failed not in order:
        return []
    passed = order.index(failed) if failed else len(order)
    return [
        badge(_CHECKS[each], "good" if index < passed else "bad" if index == passed else "off")
        for index, each in enumerate(order)
    ]
