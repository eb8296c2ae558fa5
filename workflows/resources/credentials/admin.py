"""Credentials. A password goes in and never comes out."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from nodepilot.core.admin.display import badge, time_column
from nodepilot.core.admin.pages import actor_of
from workflows.admin.access import rights_of
from workflows.models import Credential, Machine
from workflows.resources.admin import ResourceAdmin, ResourceForm, password_field
from workflows.resources.credentials.verbs import release_credential
from workflows.rights import Rights


class CredentialForm(ResourceForm[Credential]):
    password = password_field()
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
        super().__init__(data, rights, credential)
        field: Any = self.fields["tied_to"]
        field.queryset = visible = rights.visible(Machine)
        self._unseen_ties: list[Machine] = []
        if not credential._state.adding:
            self.initial["tied_to"] = list(visible.filter(tied_credentials=credential))
            self._unseen_ties = list(credential.machines.exclude(pk__in=visible))

    def submit(self) -> None:
        machines = [*self.cleaned_data["tied_to"], *self._unseen_ties]
        self.kind.save(self.rights.user, self.instance, machines=machines, **self.entered_secrets())


def _release(request: HttpRequest, credential: Credential) -> None:
    release_credential(actor_of(request), credential)
    messages.success(request, f"Released '{credential}'. The next step tries it once, alone.")


def _state_badges(credential: Credential) -> str:
    if credential.held_at:
        badges = [badge("On hold", "bad")]
    else:
        badges = [badge("Working", "good") if credential.last_logon_at else badge("Not tried yet", "off")]
    if credential.expires_at and credential.expires_at <= timezone.now():
        badges.append(badge("Expired", "warning"))
    return format_html_join(" ", "{}", [(each,) for each in badges])


class CredentialAdmin(ResourceAdmin[Credential]):
    list_display = ("title", "account", "state", "sent_to", "last_logon", "expires")
    list_display_links = None
    search_fields = ("name", "domain", "username")
    form_class = CredentialForm
    introduction = (
        "A credential is the account that steps log on to a machine with. "
        "Its password is stored encrypted and never shown."
    )
    if_deleted = "Steps that use it will fail. The account itself stays as it is."
    deleted_message = "Deleted the {noun} '{name}'."

    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("release", _release)]

    def page_context(self, request: HttpRequest, resource: Credential) -> dict[str, Any]:
        machines = rights_of(request).visible(Machine)
        return {
            "credential": resource,
            "badges": _state_badges(resource),
            "tied_to": machines.filter(tied_credentials=resource),
            "default_for": machines.filter(default_credential=resource),
            "must_stay": resource.default_for.exists(),
        }

    def delete_context(self, request: HttpRequest, resource: Credential) -> dict[str, Any]:
        machines = rights_of(request).visible(Machine).filter(default_credential=resource)
        count = resource.default_for.count()
        return {"obstacle": count > 0, "machine_count": count, "machines": machines}

    @admin.display(description="name", ordering="name")
    def title(self, credential: Credential) -> str:
        return format_html('<a class="name" href="{}">{}</a>', self.url("change", credential.pk), credential)

    def state(self, credential: Credential) -> str:
        return format_html(
            '{}<span class="aside">{}</span>', _state_badges(credential), credential.hold_reason
        )

    def sent_to(self, credential: Credential) -> str:
        return "Certain machines" if credential.is_restricted else "Any machine"

    last_logon = time_column("last_logon_at", "last logon", sortable=True)
    expires = time_column("expires_at", "expires", sortable=True)
