"""The machines that steps run on."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_safe

from executions.resources.admin import machines as connection_test
from nodepilot.core.admin.display import NOTHING, badge, moment, name_with_aside
from nodepilot.core.admin.fields import LinesField
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page, way_back
from nodepilot.core.roles import require
from workflows.admin.access import UsableAdmin, rights_of, visible_usable
from workflows.admin.grants import grant_view, grants_section
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.resources.machines.verbs import delete_machine, save_machine
from workflows.rights import Rights

_USUAL_PORTS = {False: 5985, True: 5986}
_HIDDEN_CREDENTIAL = "One that you may not see"


class MachineForm(forms.ModelForm[Machine]):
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
        super().__init__(data, instance=machine)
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


def _find(request: HttpRequest, pk: UUID) -> Machine:
    return visible_usable(request, Machine, pk)


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    rights, machine = rights_of(request), _find(request, pk)
    credential = rights.visible(Credential).filter(default_for=machine).first()
    return render_page(
        request,
        "admin/workflows/machine/page.html",
        machine.name,
        machine=machine,
        address=_address(machine),
        transport=_transport_badge(machine),
        last_test=_test_badge(machine),
        tested=moment(machine.checked_at),
        credential=credential,
        without_credential=_HIDDEN_CREDENTIAL if machine.default_credential_id else "None",
        test=connection_test.section(request, machine),
        grants=grants_section(request, machine),
    )


def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_machine", "add machines")
    return _edit(request, Machine(), "Add a machine")


def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    machine = _find(request, pk)
    require(actor_of(request), "workflows.change_machine", "change machines")
    return _edit(request, machine, f"Edit '{machine}'")


def _edit(request: HttpRequest, machine: Machine, title: str) -> HttpResponse:
    back = way_back(machine)
    form = MachineForm(posted(request), rights_of(request), machine)
    if form.is_valid():
        # Pointing it elsewhere takes the right to use the credentials that would follow.
        with refusal_as_form_error(form, even_forbidden=True):
            save_machine(actor_of(request), machine)
            messages.success(request, f"Saved the machine '{machine}'.")
            return redirect("admin:workflows_machine_change", machine.pk)
    return render_page(request, "admin/workflows/machine/form.html", title, form=form, back=back)


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, machine = actor_of(request), _find(request, pk)
    require(actor, "workflows.delete_machine", "delete machines")
    if request.method != "POST":
        template = "admin/workflows/machine/delete.html"
        return render_page(request, template, f"Delete '{machine}'?", back=way_back(machine, "Delete"))
    delete_machine(actor, machine)
    messages.success(request, f"Deleted the machine '{machine}'.")
    return redirect("admin:workflows_machine_changelist")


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


@admin.register(Machine)
class MachineAdmin(UsableAdmin):
    change_list_template = "admin/workflows/machine/list.html"
    list_display_links = None
    search_fields = ("name", "hostname", "tags")
    search_help_text = "By name, host name or tag."

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/test/", connection_test.run, "test"),
            self.route("<uuid:pk>/delete/", delete, "delete"),
            self.route("<uuid:pk>/grant/", grant_view(_find), "grant"),
        ]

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
            error = shorten(connection_test.last_error(rights, machine), 110)
            return format_html('{} {}<span class="aside">{}</span>', _test_badge(machine), when, error)

        return ("title", "address", "transport", default_credential, last_test)

    @admin.display(description="name", ordering="name")
    def title(self, machine: Machine) -> str:
        url = reverse("admin:workflows_machine_change", args=[machine.pk])
        return name_with_aside(url, machine, shorten(machine.tags))

    @admin.display(ordering="hostname")
    def address(self, machine: Machine) -> str:
        return _address(machine)

    @admin.display
    def transport(self, machine: Machine) -> str:
        return _transport_badge(machine)
