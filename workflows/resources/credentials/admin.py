"""Credentials. A password goes in and never comes out."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.display import badge, moment
from nodepilot.core.admin.fields import ask_again
from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.roles import require
from workflows.admin.access import UsableAdmin, rights_of, visible_usable
from workflows.admin.grants import grant_view, grants_section
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import delete_credential, release_credential, save_credential
from workflows.rights import Rights

_PAGE = "admin:workflows_credential_change"


class CredentialForm(forms.ModelForm[Credential]):
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))
    # Not named `machines`, so that the ties to machines that the user cannot see stay out of the form.
    tied_to = forms.ModelMultipleChoiceField(
        Machine.objects.none(), label="Machines", required=False, widget=forms.CheckboxSelectMultiple
    )

    class Meta:
        model = Credential
        fields = ("name", "domain", "username", "password", "expires_at", "host_patterns", "is_restricted")
        labels = {"expires_at": "Password expires"}
        widgets = {
            # Or the browser offers the user's own sign-in.
            "username": forms.TextInput({"autocomplete": "off"}),
            "expires_at": forms.DateTimeInput({"type": "datetime-local", "class": "short"}, "%Y-%m-%dT%H:%M"),
        }

    def __init__(self, data: Any, rights: Rights, credential: Credential) -> None:
        super().__init__(data, instance=credential)
        field: Any = self.fields["tied_to"]
        field.queryset = visible = rights.visible(Machine)
        self._unseen_ties: list[Machine] = []
        if not credential._state.adding:
            self.initial["tied_to"] = list(visible.filter(tied_credentials=credential))
            self._unseen_ties = list(credential.machines.exclude(pk__in=visible))
            self.fields["password"].required = False
            self.fields["password"].help_text = "The password is never shown. Leave this blank to keep it."

    def machines(self) -> list[Machine]:
        return [*self.cleaned_data["tied_to"], *self._unseen_ties]

    def ask_for_password_again(self) -> None:
        ask_again(self, "password", "password")


def _find(request: HttpRequest, pk: UUID) -> Credential:
    return visible_usable(request, Credential, pk)


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    credential, machines = _find(request, pk), rights_of(request).visible(Machine)
    return render_page(
        request,
        "admin/workflows/credential/page.html",
        credential.name,
        credential=credential,
        badges=_state_badges(credential),
        last_logon=moment(credential.last_logon_at),
        expires=moment(credential.expires_at),
        tied_to=machines.filter(tied_credentials=credential),
        default_for=machines.filter(default_credential=credential),
        may_delete=rights_of(request).has("delete_credential") and not credential.default_for.exists(),
        grants=grants_section(request, credential),
    )


@sensitive_post_parameters("password")
def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_credential", "add credentials")
    return _edit(request, Credential(), "Add a credential")


@sensitive_post_parameters("password")
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    credential = _find(request, pk)
    require(actor_of(request), "workflows.change_credential", "change credentials")
    return _edit(request, credential, f"Edit '{credential}'")


def _edit(request: HttpRequest, credential: Credential, title: str) -> HttpResponse:
    back = way_back(credential)
    form = CredentialForm(posted(request), rights_of(request), credential)
    if form.is_valid():
        with refusal_as_form_error(form, even_forbidden=True):
            password = form.cleaned_data["password"] or None
            save_credential(actor_of(request), credential, password, form.machines())
            messages.success(request, f"Saved the credential '{credential}'.")
            return redirect(_PAGE, credential.pk)
    form.ask_for_password_again()
    return render_page(request, "admin/workflows/credential/form.html", title, form=form, back=back)


@require_POST
def release(request: HttpRequest, pk: UUID) -> HttpResponse:
    credential = _find(request, pk)
    release_credential(actor_of(request), credential)
    messages.success(request, f"Released '{credential}'. The next step tries it once, alone.")
    return redirect(_PAGE, pk)


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, credential = actor_of(request), _find(request, pk)
    require(actor, "workflows.delete_credential", "delete credentials")
    if request.method != "POST":
        return render_page(
            request,
            "admin/workflows/credential/delete.html",
            f"Delete '{credential}'?",
            back=way_back(credential, "Delete"),
            machine_count=credential.default_for.count(),
            machines=rights_of(request).visible(Machine).filter(default_credential=credential),
        )
    with refusal_as_message(request):
        delete_credential(actor, credential)
        messages.success(request, f"Deleted the credential '{credential}'.")
        return redirect("admin:workflows_credential_changelist")
    return redirect(_PAGE, pk)


def _state_badges(credential: Credential) -> str:
    if credential.held_at:
        badges = [badge("On hold", "bad")]
    else:
        badges = [badge("Working", "good") if credential.last_logon_at else badge("Not tried yet", "off")]
    if credential.expires_at and credential.expires_at <= timezone.now():
        badges.append(badge("Expired", "warning"))
    return format_html_join(" ", "{}", [(each,) for each in badges])


@admin.register(Credential)
class CredentialAdmin(UsableAdmin):
    change_list_template = "admin/workflows/credential/list.html"
    list_display = ("title", "account", "state", "sent_to", "last_logon", "expires")
    list_display_links = None
    search_fields = ("name", "domain", "username")

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/release/", release, "release"),
            self.route("<uuid:pk>/delete/", delete, "delete"),
            self.route("<uuid:pk>/grant/", grant_view(_find), "grant"),
        ]

    @admin.display(description="name", ordering="name")
    def title(self, credential: Credential) -> str:
        return format_html(
            '<a class="name" href="{}">{}</a>', reverse(_PAGE, args=[credential.pk]), credential
        )

    @admin.display
    def state(self, credential: Credential) -> str:
        return format_html(
            '{}<span class="aside">{}</span>', _state_badges(credential), credential.hold_reason
        )

    @admin.display
    def sent_to(self, credential: Credential) -> str:
        return "Certain machines" if credential.is_restricted else "Any machine"

    @admin.display(ordering="last_logon_at")
    def last_logon(self, credential: Credential) -> str:
        return moment(credential.last_logon_at)

    @admin.display(ordering="expires_at")
    def expires(self, credential: Credential) -> str:
        return moment(credential.expires_at)
