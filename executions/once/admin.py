"""Once-keys, and the page on which a person settles one whose outcome is unknown."""

from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from executions.models import Execution, OnceKey
from executions.once import verbs
from nodepilot.core.admin.display import Tone, badge, moment
from nodepilot.core.admin.pages import (
    BoundedPaginator,
    ReadOnlyAdmin,
    actor_of,
    posted,
    refusal_as_form_error,
    render_page,
)
from nodepilot.core.errors import Conflict
from workflows.admin.access import PageRights, RightsAdmin, rights_of
from workflows.definition.problems import shorten
from workflows.rights import Level

_TONES: dict[str, Tone] = {"claimed": "busy", "unknown": "warning", "done": "good", "skipped": "off"}
_DECIDED = {
    "adopt": "Adopted. Steps with this key now get the result that you entered.",
    "runAgain": "The key is free. The next step with this key has its effect.",
    "skip": "Steps with this key are skipped from now on.",
}


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(each, each) for each in _DECIDED])
    seen = forms.CharField(required=False, widget=forms.HiddenInput)
    result = forms.CharField(
        label="The step's result",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text='Later steps read it as the output. If they read fields of it, enter JSON: {"id": 42}.',
    )
    has_no_result = forms.BooleanField(label="The step gives no result", required=False)


def _state(key: OnceKey) -> str:
    return badge(key.get_state_display(), _TONES[key.state])


def _stamp(key: OnceKey) -> str:
    return f"{key.state} {key.changed_at.isoformat()}"


def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    key = get_object_or_404(verbs.visible_keys(rights_of(request)), pk=pk)
    form = DecisionForm(posted(request), label_suffix="")
    if form.is_valid():
        with refusal_as_form_error(form):
            # A lookup may have settled the key since. "Run again" would then repeat an effect that happened.
            if form.cleaned_data["seen"] not in ("", _stamp(key)):
                raise Conflict("The key has changed since you opened this page. Look again, then decide.")
            entered = form.cleaned_data
            verbs.decide(
                actor_of(request),
                key,
                entered["decision"],
                entered["result"],
                has_no_result=entered["has_no_result"],
            )
            messages.success(request, _DECIDED[form.cleaned_data["decision"]])
            return redirect("admin:executions_oncekey_changelist")
    return render_page(
        request,
        "admin/executions/oncekey/page.html",
        shorten(key.key),
        key=key,
        form=form,
        state=_state(key),
        stamp=_stamp(key),
        changed=moment(key.changed_at),
        run=Execution.objects.only("pk").filter(pk__in=filter(None, [key.holder_id or key.run_id])).first(),
    )


@admin.register(OnceKey)
class OnceKeyAdmin(RightsAdmin[OnceKey], ReadOnlyAdmin[OnceKey]):
    change_list_template = "admin/executions/oncekey/list.html"
    list_display = ("once_key", "workflow", "node_id", "outcome", "changed")
    list_filter = ("state",)
    search_fields = ("key", "workflow__name")
    # Those that wait for a person come first.
    ordering = ("-state", "-changed_at")
    sortable_by = ()
    paginator = BoundedPaginator
    show_full_result_count = False

    def pages(self) -> list[URLPattern]:
        return self.object_routes(show)

    def get_queryset(self, request: HttpRequest) -> QuerySet[OnceKey]:
        return verbs.visible_keys(rights_of(request)).select_related("workflow")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == "state__exact"

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.holds_anywhere(Level.EDIT)

    @admin.display(description="key")
    def once_key(self, key: OnceKey) -> str:
        url = reverse("admin:executions_oncekey_change", args=[key.pk])
        return format_html('<a href="{}">{}</a>', url, shorten(key.key))

    @admin.display(description="state")
    def outcome(self, key: OnceKey) -> str:
        return _state(key)

    @admin.display
    def changed(self, key: OnceKey) -> str:
        return moment(key.changed_at)
