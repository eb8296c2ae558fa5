"""The audit log, its filters and its export."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_GET

from nodepilot.core import audit_export
from nodepilot.core.admin.display import time_column
from nodepilot.core.admin.pages import BoundedPaginator, ReadOnlyAdmin, actor_of
from nodepilot.core.audit_export import SYSTEM
from nodepilot.core.models import AuditEntry
from nodepilot.core.roles import require

_RUN = re.compile(r"run ([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(.*)", re.DOTALL)


def _day_field(label: str) -> forms.DateField:
    # Days at the ends of the calendar overflow when they are moved to UTC.
    in_range = [MinValueValidator(date(1970, 1, 1)), MaxValueValidator(date(9000, 1, 1))]
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(label=label, required=False, widget=widget, validators=in_range)


class CriteriaForm(forms.Form):
    actor = forms.CharField(required=False, max_length=150, help_text=f"A user's name, or {SYSTEM}.")
    action = forms.CharField(required=False, max_length=50, help_text="Such as workflow or workflow.publish.")
    object = forms.CharField(required=False, max_length=200, help_text="Its id, or part of its name.")
    since = _day_field("From")
    until = _day_field("Up to and including")

    def condition(self) -> Q:
        given, condition = self.cleaned_data, Q()
        if actor := given["actor"]:
            condition &= Q(actor="" if actor == SYSTEM else actor)
        if action := given["action"].lower():
            condition &= Q(action=action) | Q(action__startswith=f"{action}.")
        if subject := given["object"]:
            matches = Q(object_name__icontains=subject)
            with suppress(ValueError):
                matches = Q(object_id=UUID(subject))
            condition &= matches
        if given["since"]:
            condition &= Q(at__gte=_start_of(given["since"]))
        if given["until"]:
            condition &= Q(at__lt=_start_of(given["until"] + timedelta(days=1)))
        return condition


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time.min, timezone.get_current_timezone())


class Criteria(admin.ListFilter):
    """A form instead of Django's lists of links, which would have to read the whole log."""

    title = "criteria"
    template = "admin/core/auditentry/criteria.html"

    def __init__(self, request: HttpRequest, params: dict[str, Any], *more: Any) -> None:
        super().__init__(request, params, *more)
        self.form = CriteriaForm(request.GET)
        self.search = request.GET.get("q", "")
        for name in self.form.fields:
            params.pop(name, None)

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        return iter(())

    def expected_parameters(self) -> list[str | None]:
        return list(self.form.fields)

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        return queryset.filter(self.form.condition()) if self.form.is_valid() else queryset.none()


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin[AuditEntry]):
    change_list_template = "admin/core/auditentry/list.html"
    list_title = "Audit log"
    list_display = ("when", "who", "action", "subject", "details")
    list_filter = (Criteria,)
    sortable_by = ()
    search_fields = ("actor", "action", "object_name", "detail", "erasable__text")
    list_select_related = ("erasable",)
    search_help_text = "In actor, action, object and detail."
    paginator = BoundedPaginator
    show_full_result_count = False

    def pages(self) -> list[URLPattern]:
        return [self.route("export/", require_GET(self.export), "export")]

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in CriteriaForm.base_fields

    def export(self, request: HttpRequest) -> Any:
        """Takes the list's own query string, so the file holds what the list shows, on all its pages."""
        actor = actor_of(request)
        require(actor, "core.view_auditentry", "export the audit log")
        entries = None
        if CriteriaForm(request.GET).is_valid():
            with suppress(IncorrectLookupParameters):
                entries = self.get_changelist_instance(request).queryset
        if entries is None:
            messages.error(request, "Nothing was exported, because a filter is not valid.")
            return redirect("admin:core_auditentry_changelist")
        given = {name: request.GET.get(name) for name in (*CriteriaForm.base_fields, "q")}
        filters = ", ".join(f"{name}: {value}" for name, value in given.items() if value)
        file_name = f"nodepilot-audit-{timezone.localtime():%Y%m%d-%H%M%S}.csv"
        return StreamingHttpResponse(
            audit_export.export(actor, entries, filters),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
        )

    when = time_column("at", "when")

    @admin.display(description="actor")
    def who(self, entry: AuditEntry) -> str:
        return entry.actor or SYSTEM

    @admin.display(description="object")
    def subject(self, entry: AuditEntry) -> str:
        return entry.object_name

    @admin.display(description="detail")
    def details(self, entry: AuditEntry) -> str:
        if not (match := _RUN.fullmatch(entry.detail)):
            return entry.whole_detail
        run_id, rest = match.groups()
        url = reverse("admin:executions_execution_change", args=[run_id])
        return format_html('<a href="{}" title="{}">Run {}</a>{}', url, run_id, run_id[:8], rest)
