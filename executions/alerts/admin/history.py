"""Incidents, and the deliveries of their messages."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from executions.admin.display import RunRow
from executions.alerts import verbs
from executions.alerts.access import shown_detail, visible_deliveries, visible_incidents, visible_rules
from executions.models import Execution
from executions.models.alerts import AlertDelivery, AlertIncident
from nodepilot.core.admin.display import NOTHING, badge, moment, span, time_column
from nodepilot.core.admin.pages import (
    ConditionFilter,
    ReadOnlyAdmin,
    actor_of,
    refusal_as_message,
    render_page,
)
from workflows.admin.access import PageRights, RightsAdmin, rights_of
from workflows.rights import Level, Rights

State = AlertDelivery.State


def incident_rows(incidents: Iterable[AlertIncident]) -> list[tuple[str, ...]]:
    return [(_link(each), _incident_badge(each), moment(each.opened_at), _lasted(each)) for each in incidents]


def delivery_rows(rights: Rights, deliveries: list[AlertDelivery]) -> list[dict[str, Any]]:
    started = [each.run_id for each in deliveries if each.run_id]
    runs = Execution.objects.visible_to(rights.user).in_bulk(started)
    return [
        {
            "delivery": each,
            "badge": _delivery_badge(each),
            "made": moment(each.created_at),
            "recipient": _recipient(each),
            "result": _result(each),
            "run": RunRow(runs[each.run_id]) if each.run_id in runs else None,
        }
        for each in deliveries
    ]


def incident_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    rights = rights_of(request)
    incident = get_object_or_404(visible_incidents(rights), pk=pk)
    return render_page(
        request,
        "admin/executions/alertincident/page.html",
        incident.summary,
        incident=incident,
        state=_incident_badge(incident),
        detail=shown_detail(rights, incident),
        rule=visible_rules(rights).filter(pk=incident.rule_id).first(),
        has_run=incident.run_id and Execution.objects.filter(pk=incident.run_id).exists(),
        deliveries=delivery_rows(rights, list(visible_deliveries(rights).filter(incident=incident))),
    )


@require_POST
def send_again(request: HttpRequest, pk: UUID) -> HttpResponse:
    delivery = get_object_or_404(visible_deliveries(rights_of(request)), pk=pk)
    with refusal_as_message(request):
        verbs.send_again(actor_of(request), delivery)
        messages.success(request, "It is being sent again.")
    return redirect("admin:executions_alertrule_change", delivery.rule_id)


@admin.display(description="incident")
def _link(incident: AlertIncident) -> str:
    url = reverse("admin:executions_alertincident_change", args=[incident.pk])
    return format_html('<a href="{}">{}</a>', url, incident.summary)


@admin.display(description="state")
def _incident_badge(incident: AlertIncident) -> str:
    return badge("Resolved", "good") if incident.closed_at else badge("Open", "bad")


@admin.display(description="duration")
def _lasted(incident: AlertIncident) -> str:
    return span((incident.closed_at or timezone.now()) - incident.opened_at)


@admin.display(description="state")
def _delivery_badge(delivery: AlertDelivery) -> str:
    if delivery.state == State.PENDING:
        return badge("Retrying", "warning") if delivery.error else badge("Sending", "busy")
    return badge("Sent", "good") if delivery.state == State.SENT else badge("Failed", "bad")


@admin.display(description="recipient")
def _recipient(delivery: AlertDelivery) -> str:
    return delivery.email or delivery.get_channel_display()


@admin.display(description="result")
def _result(delivery: AlertDelivery) -> str:
    if delivery.error and delivery.due_at:
        return format_html("{} Next attempt: {}", delivery.error, moment(delivery.due_at))
    return delivery.error or (
        format_html("Sent at {}", moment(delivery.sent_at)) if delivery.sent_at else NOTHING
    )


class IncidentState(ConditionFilter):
    title = parameter_name = "state"
    options = {"open": ("Open", Q(closed_at=None)), "over": ("Resolved", ~Q(closed_at=None))}


class DeliveryState(ConditionFilter):
    title = parameter_name = "state"
    options = {state: (state.capitalize(), Q(state=state)) for state in State.values}


@admin.register(AlertIncident)
class IncidentAdmin(RightsAdmin[AlertIncident], ReadOnlyAdmin[AlertIncident]):
    change_list_template = "admin/executions/alertincident/list.html"
    list_display = ("title", "state", "opened", "duration")
    list_filter = (IncidentState,)
    search_fields = ("summary",)
    ordering = (F("closed_at").desc(nulls_first=True), "-opened_at")
    sortable_by = ()

    def pages(self) -> list[URLPattern]:
        return self.object_routes(incident_page)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AlertIncident]:
        return visible_incidents(rights_of(request)).order_by()

    title = staticmethod(_link)
    state = staticmethod(_incident_badge)
    duration = staticmethod(_lasted)
    opened = time_column("opened_at", "opened")


@admin.register(AlertDelivery)
class DeliveryAdmin(RightsAdmin[AlertDelivery], ReadOnlyAdmin[AlertDelivery]):
    change_list_template = "admin/executions/alertdelivery/list.html"
    list_display = ("made", "title", "event", "recipient", "progress", "attempts", "detail")
    list_filter = (DeliveryState,)
    search_fields = ("email", "rule__name")
    sortable_by = ()

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.holds_anywhere(Level.MANAGE)

    def pages(self) -> list[URLPattern]:
        return [self.route("<uuid:pk>/resend/", send_again, "resend")]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AlertDelivery]:
        return visible_deliveries(rights_of(request)).select_related("rule")

    made = time_column("created_at", "made")

    @admin.display(description="rule")
    def title(self, delivery: AlertDelivery) -> str:
        url = reverse("admin:executions_alertrule_change", args=[delivery.rule_id])
        return format_html('<a href="{}">{}</a>', url, delivery.rule)

    recipient = staticmethod(_recipient)
    progress = staticmethod(_delivery_badge)
    detail = staticmethod(_result)
