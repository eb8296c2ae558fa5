"""The machines that steps run on."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from nodepilot.core.admin.display import NOTHING, badge, moment, name_with_aside
from nodepilot.core.admin.fields import LinesField
from workflows.admin.access import rights_of
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.resources.admin.forms import ResourceForm
from workflows.resources.admin.pages import ResourceAdmin
from workflows.rights import Rights

_USUAL_PORTS = {False: 5985, True: 5986}
_HIDDEN_CREDENTIAL = "One that you may not see"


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


def last_error(rights: Rights, machine: Machine) -> str:
    """It can name whichever credential was tried, so it is for those who see them all."""
    return machine.check_error if rights.may("view", Credential) else ""


def _address(machine: Machine) -> str:
    host = f"[{machine.hostname}]" if ":" in machine.hostname else machine.hostname
    return f"{host}:{machine.port}"


def _transport_badge(machine: Machine) -> str:
    if machine.use_tls and not machine.check_certificate:
        return badge("TLS, certificate not checked", "warning")
    return badge("TLS", "good") if machine.use_tls else badge("No TLS", "off")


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

    def page_context(self, request: HttpRequest, resource: Machine) -> dict[str, Any]:
        return {
            "address": _address(resource),
            "transport": _transport_badge(resource),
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
            error = shorten(last_error(rights, machine), 110)
            return format_html('{} {}<span class="aside">{}</span>', _test_badge(machine), when, error)

        return ("title", "address", "transport", default_credential, last_test)

    @admin.display(description="name", ordering="name")
    def title(self, machine: Machine) -> str:
        return name_with_aside(self.url("change", machine.pk), machine, shorten(machine.tags))

    @admin.display(ordering="hostname")
    def address(self, machine: Machine) -> str:
        return _address(machine)

    @admin.display
    def transport(self, machine: Machine) -> str:
        return _transport_badge(machine)
