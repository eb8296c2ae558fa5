"""Recent failed sign-ins, and lifting the lockouts that they caused."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from nodepilot.core import throttling
from nodepilot.core.admin.display import badge, moment, time_column
from nodepilot.core.admin.pages import ReadOnlyAdmin, actor_of
from nodepilot.core.models import FailedSignIn
from nodepilot.core.roles import require


@require_POST
def lift(request: HttpRequest, pk: int) -> HttpResponse:
    require(actor_of(request), "core.delete_failedsignin", "lift lockouts")
    if failure := FailedSignIn.objects.filter(pk=pk).first():
        throttling.lift(actor_of(request), failure)
        messages.success(request, f"{failure.username} can try again from {failure.ip_address}.")
    else:
        messages.info(request, "That lockout has already ended.")
    return redirect("admin:core_failedsignin_changelist")


@admin.register(FailedSignIn)
class FailedSignInAdmin(ReadOnlyAdmin[FailedSignIn]):
    change_list_template = "admin/core/failedsignin/list.html"
    search_fields = ("username", "ip_address")
    ordering = ("-attempt_time",)
    sortable_by = ()

    def pages(self) -> list[URLPattern]:
        return [self.route("<int:pk>/lift/", lift, "lift")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[FailedSignIn]:
        return throttling.recent_failures()

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        current = throttling.Lockouts(throttling.recent_failures())
        may_lift = actor_of(request).has_perm("core.delete_failedsignin")

        def state(failure: FailedSignIn) -> str:
            end = current.end_for(failure.username, failure.ip_address)
            if end is None:
                return badge("May try again", "note")
            return format_html("{} until {}", badge("Locked out", "bad"), moment(end))

        @admin.display(description="")
        def lift_button(failure: FailedSignIn) -> str:
            if not (may_lift and current.end_for(failure.username, failure.ip_address)):
                return ""
            return render_to_string("admin/core/failedsignin/lift.html", {"pk": failure.pk})

        return ["username", "ip_address", "failures", "latest", state, lift_button]

    @admin.display
    def failures(self, failure: FailedSignIn) -> int:
        return int(failure.failures_since_start)

    latest = time_column("attempt_time", "latest")
