"""Trigger keys. A key's secret is on one page only: the answer to the form that made it."""

from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from nodepilot.core.admin.display import NOTHING, badge, time_column
from nodepilot.core.admin.pages import VerbAdmin, actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.admin.sent_once import shown_once
from nodepilot.core.bearer_secrets import MOST_NAME_CHARACTERS
from nodepilot.core.errors import Forbidden
from triggers.external import verbs
from triggers.models import TriggerKey
from workflows.admin.folder_paths import name_with_folder
from workflows.models import Workflow
from workflows.rights import Level, Rights

_TEMPLATES = "admin/triggers/triggerkey"


class KeyForm(forms.Form):
    name = forms.CharField(max_length=MOST_NAME_CHARACTERS, help_text="Which system will hold it.")
    workflows = forms.ModelMultipleChoiceField(
        Workflow.objects.none(),
        widget=forms.CheckboxSelectMultiple,
        help_text="Those that you manage. Runs start in your name.",
    )

    def __init__(self, data: Any, rights: Rights) -> None:
        super().__init__(data, label_suffix="")
        field: Any = self.fields["workflows"]
        field.queryset = rights.workflows(Level.MANAGE).only("name", "folder").order_by("name")
        field.label_from_instance = partial(name_with_folder, rights)


def add(request: HttpRequest) -> HttpResponse:
    rights = Rights(actor_of(request))
    if not _manages_any(rights):
        raise Forbidden("Only someone who manages a workflow can make keys for it.")
    form = KeyForm(posted(request), rights)
    if form.is_valid():
        with refusal_as_form_error(form):
            workflows = list(form.cleaned_data["workflows"])
            key, secret = verbs.create_key(actor_of(request), form.cleaned_data["name"], workflows)
            url = f"{settings.NODEPILOT_URL}/api/trigger/{workflows[0].pk}"
            title = f"The key '{key.name}' is ready"
            page = render_page(request, f"{_TEMPLATES}/made.html", title, secret=secret, call_url=url)
            return shown_once(page, afterwards=reverse("admin:triggers_triggerkey_changelist"))
    return render_page(request, f"{_TEMPLATES}/form.html", "Make a trigger key", form=form)


def revoke(request: HttpRequest, pk: UUID) -> HttpResponse:
    rights = Rights(actor_of(request))
    key = verbs.visible_key(rights, pk)
    part = [] if verbs.may_revoke_whole(rights, key) else verbs.managed_part(rights, key)
    if request.method != "POST":
        return render_page(request, f"{_TEMPLATES}/revoke.html", f"Revoke '{key.name}'?", part=part)
    verbs.revoke_key(actor_of(request), key)
    messages.success(request, f"Revoked '{key.name}'{' for your workflows' if part else ''}.")
    return redirect("admin:triggers_triggerkey_changelist")


def _manages_any(rights: Rights) -> bool:
    return rights.has("manage_workflow") or rights.workflows(Level.MANAGE).exists()


@admin.register(TriggerKey)
class TriggerKeyAdmin(VerbAdmin[TriggerKey]):
    change_list_template = f"{_TEMPLATES}/list.html"
    list_display_links = None
    search_fields = ("name", "maker__username")
    sortable_by = ()

    def pages(self) -> list[URLPattern]:
        return [self.route("add/", add, "add"), self.route("<uuid:pk>/revoke/", revoke, "revoke")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[TriggerKey]:
        return verbs.visible_keys(Rights(actor_of(request)))

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        rights = Rights(actor_of(request))

        def workflows(key: TriggerKey) -> str:
            listed = key.workflows.all()
            names = [workflow.name for workflow in listed if rights.level(workflow) >= Level.VIEW]
            if hidden := len(listed) - len(names):
                names.append(f"{hidden} that you cannot see")
            return ", ".join(names) or NOTHING

        return ["name", "state", workflows, "maker", "made", "last_used", "revoke_link"]

    def has_view_permission(self, request: HttpRequest, obj: TriggerKey | None = None) -> bool:
        if not request.user.is_authenticated:
            return False
        # The admin asks several times for every page that it draws.
        if "nodepilot.sees_trigger_keys" not in request.META:
            rights = Rights(actor_of(request))
            sees = _manages_any(rights) or TriggerKey.objects.filter(maker=rights.user).exists()
            request.META["nodepilot.sees_trigger_keys"] = sees
        return bool(request.META["nodepilot.sees_trigger_keys"])

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    @admin.display
    def state(self, key: TriggerKey) -> str:
        if key.revoked_at:
            return badge("Revoked", "off")
        return badge("Active", "good") if key.maker.is_active else badge("Maker deactivated", "warning")

    made = time_column("created_at", "made")
    last_used = time_column("last_used_at", "last used")

    @admin.display(description="")
    def revoke_link(self, key: TriggerKey) -> str:
        url = reverse("admin:triggers_triggerkey_revoke", args=[key.pk])
        return "" if key.revoked_at else format_html('<a class="btn danger" href="{}">Revoke</a>', url)
