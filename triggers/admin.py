"""The triggers page, which answers "why didn't it run?"."""

from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, get_script_prefix, reverse
from django.utils import timezone
from django.utils.html import format_html

from executions.admin.display import RunRow, run_url
from executions.cluster.health import worker_command
from nodepilot.core.admin.display import NOTHING, Tone, badge, moment, span
from nodepilot.core.admin.pages import ReadOnlyAdmin, actor_of, render_page
from nodepilot.core.fields import storable
from triggers.models.sources import Health, TriggerSource, WatcherLease
from triggers.publishing import plain_globals
from triggers.types.contract import HowToCall, Trigger, WatchedTrigger, timed_types
from workflows.admin.access import RightsAdmin, rights_of
from workflows.definition.catalog import catalog
from workflows.definition.labels import trigger_label
from workflows.definition.problems import shorten
from workflows.resources.globals.values import current_redactor
from workflows.rights import Level, Rights

_TEMPLATES = "admin/triggers/triggersource"
_MOST_LISTED = 10
_TIMES_SHOWN = 5


class Diagnosis(NamedTuple):
    state: str
    tone: Tone
    reason: str = ""
    """Why it does not fire, and what to do about it."""


def diagnose(source: Any) -> Diagnosis:
    """The source comes from `for_lists`."""
    if source.health == Health.OFF:
        return Diagnosis("Disabled", "off", "The workflow is disabled. Once enabled, it starts from then.")
    if source.is_unwatched:
        reason = (
            f"No worker of the cluster '{source.cluster}' is watching, so what happens now starts no run, "
            f"not even later. Start one with '{worker_command(source.cluster)}'."
        )
        return Diagnosis("Not watched", "bad", reason)
    if source.health == Health.FAILING:
        return Diagnosis("Failing", "bad", f"{source.last_error} It keeps trying.")
    if source.health == Health.STARTING:
        return Diagnosis("Starting", "waiting")
    if source.type in timed_types() and source.next_fire_at is None:
        return Diagnosis("Ended", "off", "The schedule has no time in the future.")
    return Diagnosis("Healthy", "good")


def next_times(source: TriggerSource) -> list[datetime]:
    node_type = catalog.get(source.type)
    if not (isinstance(node_type, WatchedTrigger) and node_type.is_timed) or source.health == Health.OFF:
        return []
    try:
        config, *_ = node_type.settings_of(source.node, source.version.graph, plain_globals())
        return list(islice(node_type.times_after(config, timezone.now()), _TIMES_SHOWN))
    except (ValueError, LookupError):
        return []


def _visible(request: HttpRequest) -> QuerySet[TriggerSource]:
    return TriggerSource.objects.visible_to(actor_of(request)).for_lists()


def _summary(source: TriggerSource, rights: Rights) -> str:
    """Only editors see a workflow's settings, but its next times give a schedule away in any case."""
    is_shown = source.type in timed_types() or rights.level(source.workflow) >= Level.EDIT
    return source.summary if is_shown else ""


def _how_to_call(request: HttpRequest, source: TriggerSource) -> HowToCall | None:
    if not isinstance(node_type := catalog.get(source.type), Trigger):
        return None
    api_url = request.build_absolute_uri(f"{get_script_prefix()}api/")
    return node_type.how_to_call(source.node, source.workflow_id, api_url)


def _windows(source: TriggerSource) -> list[dict[str, Any]]:
    # Something in a name may have become a secret since.
    mask = current_redactor().mask
    return [
        {
            "cells": (moment(each.start), moment(each.end), span(each.end - each.start), each.count),
            "names": [mask(name) for name in each.names],
            "unnamed": each.count - len(each.names),
        }
        for each in source.skipped_windows.all()[:_MOST_LISTED]
    ]


def page(request: HttpRequest, pk: UUID) -> HttpResponse:
    source = get_object_or_404(_visible(request), pk=pk)
    rights = rights_of(request)
    diagnosis, may_edit = diagnose(source), rights.level(source.workflow) >= Level.EDIT
    watchers = WatcherLease.objects.filter(cluster=source.cluster, expires_at__gt=Now())
    return render_page(
        request,
        f"{_TEMPLATES}/page.html",
        f"{source.workflow.name}: {source.label}",
        source=source,
        kind=trigger_label(source.type),
        summary=_summary(source, rights),
        state=badge(diagnosis.state, diagnosis.tone),
        diagnosis=diagnosis,
        times={
            name: moment(getattr(source, name))
            for name in (
                "since",
                "last_fired_at",
                "last_error_at",
                "last_overlap_at",
                "last_refusal_at",
                "last_throttled_at",
            )
        },
        last_run=source.last_run and RunRow(source.last_run),
        next_times=[moment(each) for each in next_times(source)],
        windows=_windows(source),
        call=_how_to_call(request, source) if may_edit else None,
        watchers=watchers.order_by("-is_leader", "host"),
        may_edit=may_edit,
    )


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [
            ("failing", "Failing"),
            ("unwatched", "Not watched"),
            ("healthy", "Healthy"),
            ("off", "Disabled"),
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() == "unwatched":
            return queryset.filter(is_unwatched=True)
        return (
            queryset.filter(health=self.value(), is_unwatched=False)
            if self.value() in Health.values
            else queryset
        )


class TypeFilter(admin.SimpleListFilter):
    title = parameter_name = "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        types = _visible(request).order_by("type").values_list("type", flat=True).distinct()
        return [(each, trigger_label(each)) for each in types]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(type=storable(self.value() or "")) if self.value() else queryset


@admin.register(TriggerSource)
class TriggerSourceAdmin(RightsAdmin[TriggerSource], ReadOnlyAdmin[TriggerSource]):
    change_list_template = f"{_TEMPLATES}/list.html"
    list_filter = (StateFilter, TypeFilter)
    search_fields = ("workflow__name", "label")
    ordering = ("workflow__name", "label")

    def pages(self) -> list[URLPattern]:
        return self.object_routes(page)

    def get_queryset(self, request: HttpRequest) -> QuerySet[TriggerSource]:
        return _visible(request).order_by(*self.ordering)

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        rights = rights_of(request)

        @admin.display(ordering="workflow__name")
        def trigger(source: TriggerSource) -> str:
            url = reverse("admin:triggers_triggersource_change", args=[source.pk])
            what = " · ".join(
                filter(None, [trigger_label(source.type), shorten(_summary(source, rights), 160)])
            )
            return format_html(
                '<a href="{}">{}: {}</a><br><span class="aside">{}</span>',
                *(url, source.workflow.name, source.label, what),
            )

        @admin.display(ordering="last_refusal_at")
        def refused(source: TriggerSource) -> str:
            if not source.refusals:
                return NOTHING
            # The reason can quote the settings.
            why = shorten(source.last_refusal, 160) if rights.level(source.workflow) >= Level.EDIT else ""
            throttled = source.last_throttled_at
            return format_html(
                '{}, last at {}{}<span class="aside">{}</span>',
                *(f"{source.refusals:,}", moment(source.last_refusal_at)),
                *(format_html("; throttled at {}", moment(throttled)) if throttled else "", why),
            )

        return [trigger, "state", "last_firing", "next_firing", "skipped", refused, "error"]

    @admin.display
    def state(self, source: TriggerSource) -> str:
        diagnosis = diagnose(source)
        return badge(diagnosis.state, diagnosis.tone)

    @admin.display(ordering="last_fired_at")
    def last_firing(self, source: TriggerSource) -> str:
        shown = moment(source.last_fired_at)
        return (
            format_html('<a href="{}">{}</a>', run_url(source.last_run_id), shown)
            if source.last_run_id
            else shown
        )

    @admin.display(ordering="next_fire_at")
    def next_firing(self, source: Any) -> str:
        return NOTHING if source.is_unwatched else moment(source.next_fire_at)

    @admin.display(ordering="fires_skipped")
    def skipped(self, source: TriggerSource) -> str:
        counts = ((source.fires_skipped, "in downtime"), (source.overlaps, "for overlap"))
        return ", ".join(f"{count:,} {why}" for count, why in counts if count) or NOTHING

    @admin.display(description="Last error", ordering="last_error_at")
    def error(self, source: TriggerSource) -> str:
        if not source.last_error:
            return NOTHING
        when = moment(source.last_error_at)
        return format_html('{}<br><span class="aside">{}</span>', shorten(source.last_error, 160), when)
