"""The machines that steps run on, and the "Test connection" button with its result in words."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from executions.remote.connection_test import try_connection
from nodepilot.core.admin.display import NOTHING, badge, moment, name_with_aside
from nodepilot.core.admin.fields import LinesField
from nodepilot.core.admin.pages import actor_of
from nodepilot.core.errors import Refusal
from workflows.admin.access import rights_of
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.resources.admin import ResourceAdmin, ResourceForm
from workflows.rights import Rights

_USUAL_PORTS = {False: 5985, True: 5986}
_HIDDEN_CREDENTIAL = "One that you may not see"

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


class MachineForm(ResourceForm[Machine]):
    port = forms.IntegerField(
        required=False, min_value=1, max_value=65535, help_text="Empty for 5985, or 5986 with TLS."
    )
    ca_certificate = LinesField(
        label="CA certificate",
        required=False,
        code=True,
        rows=4,
        help_text=Machine._meta.get_field("ca_certificate").help_text,
    )

    class Meta:
        model = Machine
        fields = (
            "name",
            "hostname",
            "port",
            "use_tls",
            "check_certificate",
            "ca_certificate",
            "authentication",
            "default_credential",
            "tags",
        )
        help_texts = {
            "hostname": "Or an IP address.",
            "default_credential": "For steps that name no credential of their own.",
            "tags": "Words to find it by, separated by commas.",
        }

    def __init__(self, data: Any, rights: Rights, machine: Machine) -> None:
        super().__init__(data, rights, machine)
        # Left empty, the port follows the TLS switch.
        if machine.port == _USUAL_PORTS[machine.use_tls]:
            self.initial["port"] = None
        usable = [each.pk for each in rights.visible(Credential) if rights.may_use(each)]
        visible = set(rights.visible(Credential).values_list("pk", flat=True))
        field: Any = self.fields["default_credential"]
        field.queryset = Credential.objects.filter(Q(pk__in=usable) | Q(pk=machine.default_credential_id))
        field.empty_label = "None"
        field.label_from_instance = lambda each: (
            f"{each} ({each.account})" if each.pk in visible else _HIDDEN_CREDENTIAL
        )

    def clean_hostname(self) -> str:
        hostname: str = self.cleaned_data["hostname"]
        return hostname.strip("[]")

    def clean(self) -> dict[str, Any]:
        entered = self.cleaned_data
        if "port" in entered and entered["port"] is None:
            entered["port"] = _USUAL_PORTS[entered["use_tls"]]
        return entered


def _last_error(rights: Rights, machine: Machine) -> str:
    """It can name whichever credential was tried, so it is for those who see them all."""
    return machine.check_error if rights.may("view", Credential) else ""


def _test_badge(machine: Machine) -> str:
    if machine.checked_at is None:
        return badge("Not tested", "off")
    return badge("Connected", "good") if machine.is_reachable else badge("Failed", "bad")


class MachineAdmin(ResourceAdmin[Machine]):
    list_display_links = None
    search_fields = ("name", "hostname", "tags")
    search_help_text = "By name, host name or tag."
    form_class = MachineForm
    introduction = "Steps reach a Windows machine over WinRM, with nothing installed on it."
    if_deleted = (
        "Steps that target it by its id will fail, and its name will be taken for a host name. "
        "Nothing changes on the machine itself."
    )
    deleted_message = "Deleted the {noun} '{name}'."

    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("test", _test)]

    def page_context(self, request: HttpRequest, resource: Machine) -> dict[str, Any]:
        return {
            "test": _test_section(request, resource),
            "address": self.address(resource),
            "transport": self.transport(resource),
            "last_test": _test_badge(resource),
            "tested": moment(resource.checked_at),
            "credential": rights_of(request).visible(Credential).filter(default_for=resource).first(),
            "without_credential": _HIDDEN_CREDENTIAL if resource.default_credential_id else "None",
        }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Machine]:
        return super().get_queryset(request).select_related("default_credential")

    def get_list_display(self, request: HttpRequest) -> Any:
        rights = rights_of(request)

        def default_credential(machine: Machine) -> str:
            credential = machine.default_credential
            if credential is None:
                return NOTHING
            if not (rights.has("view_credential") or rights.may_use(credential)):
                return _HIDDEN_CREDENTIAL
            url = reverse("admin:workflows_credential_change", args=[credential.pk])
            hold = badge("On hold", "bad") if credential.held_at else ""
            return format_html('<a class="plain" href="{}">{}</a> {}', url, credential, hold)

        @admin.display(ordering="checked_at")
        def last_test(machine: Machine) -> str:
            when = moment(machine.checked_at) if machine.checked_at else ""
            error = shorten(_last_error(rights, machine), 110)
            return format_html('{} {}<span class="aside">{}</span>', _test_badge(machine), when, error)

        return ("title", "address", "transport", default_credential, last_test)

    @admin.display(description="name", ordering="name")
    def title(self, machine: Machine) -> str:
        return name_with_aside(self.url("change", machine.pk), machine, shorten(machine.tags))

    @admin.display(ordering="hostname")
    def address(self, machine: Machine) -> str:
        host = f"[{machine.hostname}]" if ":" in machine.hostname else machine.hostname
        return f"{host}:{machine.port}"

    def transport(self, machine: Machine) -> str:
        if machine.use_tls and not machine.check_certificate:
            return badge("TLS, certificate not checked", "warning")
        return badge("TLS", "good") if machine.use_tls else badge("No TLS", "off")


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


def _test_section(request: HttpRequest, machine: Machine) -> dict[str, Any] | None:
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
    return {"choices": choices, "result": result, "last_error": _last_error(rights, machine)}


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
