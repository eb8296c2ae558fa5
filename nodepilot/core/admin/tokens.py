"""API tokens. A token's secret is on one page only: the answer to the form that made it."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html

from nodepilot.core import api_tokens
from nodepilot.core.admin.display import badge, time_column
from nodepilot.core.admin.pages import VerbAdmin, actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.admin.sent_once import shown_once
from nodepilot.core.bearer_secrets import MOST_NAME_CHARACTERS
from nodepilot.core.models import ApiToken

_TEMPLATES = "admin/core/apitoken"


class TokenForm(forms.Form):
    name = forms.CharField(max_length=MOST_NAME_CHARACTERS, help_text="What will use it.")

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        most = settings.NODEPILOT_TOKEN_MAX_DAYS
        self.fields["days"] = forms.IntegerField(
            label="Days until it expires",
            min_value=1,
            max_value=most,
            initial=api_tokens.usual_days(),
            help_text=f"At most {most}. It also ends when your password changes.",
        )


def add(request: HttpRequest) -> HttpResponse:
    form = TokenForm(posted(request))
    if form.is_valid():
        with refusal_as_form_error(form):
            expires_at = timezone.now() + timedelta(days=form.cleaned_data["days"])
            token, secret = api_tokens.create_token(actor_of(request), form.cleaned_data["name"], expires_at)
            url = f"{settings.NODEPILOT_URL}/api/auth/me"
            title = f"The token '{token.name}' is ready"
            page = render_page(request, f"{_TEMPLATES}/made.html", title, secret=secret, call_url=url)
            return shown_once(page, afterwards=reverse("admin:core_apitoken_changelist"))
    return render_page(request, f"{_TEMPLATES}/form.html", "Make an API token", form=form)


def revoke(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = actor_of(request)
    token = get_object_or_404(api_tokens.visible_tokens(actor), pk=pk)
    if request.method != "POST":
        return render_page(request, f"{_TEMPLATES}/revoke.html", f"Revoke '{token.name}'?", token=token)
    api_tokens.revoke_token(actor, token)
    messages.success(request, f"Revoked '{token.name}'.")
    return redirect("admin:core_apitoken_changelist")


@admin.register(ApiToken)
class ApiTokenAdmin(VerbAdmin[ApiToken]):
    change_list_template = f"{_TEMPLATES}/list.html"
    list_title = "API tokens"
    list_display_links = None
    search_fields = ("name", "user__username")

    def pages(self) -> list[URLPattern]:
        return [self.route("add/", add, "add"), self.route("<uuid:pk>/revoke/", revoke, "revoke")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        return api_tokens.visible_tokens(actor_of(request))

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        @admin.display(description="")
        def revoke_link(token: ApiToken) -> str:
            if token.status != "Active" or not api_tokens.may_revoke(actor_of(request), token):
                return ""
            url = reverse("admin:core_apitoken_revoke", args=[token.pk])
            return format_html('<a class="btn danger" href="{}">Revoke</a>', url)

        return ["name", "state", "user", "made", "expires", "last_used", revoke_link]

    def has_view_permission(self, request: HttpRequest, obj: ApiToken | None = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated

    @admin.display
    def state(self, token: ApiToken) -> str:
        return badge(token.status, "good" if token.status == "Active" else "off")

    made = time_column("created_at", "made", sortable=True)
    expires = time_column("expires_at", "expires", sortable=True)
    last_used = time_column("last_used_at", "last used", sortable=True)
