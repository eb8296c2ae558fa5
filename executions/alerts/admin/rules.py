"""The list of alert rules, and each rule's pages."""

from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from executions.alerts import feed, verbs
from executions.alerts.access import Authors, visible_incidents, visible_rules
from executions.alerts.admin.form import RuleForm
from executions.alerts.admin.history import delivery_rows, incident_rows
from executions.alerts.messages import condition_in_words
from executions.cluster.health import live_clusters
from executions.connectors.mail import is_configured
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from nodepilot.core.admin.display import badge
from nodepilot.core.admin.fields import ask_again, forget_and_ask_again
from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.admin.stale import held, is_stale, refuse_if_stale
from nodepilot.core.errors import Forbidden
from workflows.admin.access import PageRights, RightsAdmin, rights_of
from workflows.admin.folder_paths import folder_url, shown_path
from workflows.rights import Level, Rights

_TEMPLATES = "admin/executions/alertrule"
_PAGE = "admin:executions_alertrule_change"
_ROWS = 10


def page(request: HttpRequest, pk: UUID) -> HttpResponse:
    rule, rights = _visible_rule(request, pk), rights_of(request)
    objection = Authors().objection(rule)
    deliveries = list(rule.deliveries.all()[:_ROWS])
    return render_page(
        request,
        f"{_TEMPLATES}/page.html",
        rule.name,
        rule=rule,
        badges=_badges(rule, objection),
        objection=objection,
        scope=_scope(rights, rule),
        condition=condition_in_words(rule),
        recipients=_recipients(rights, rule),
        incidents=incident_rows(visible_incidents(rights).filter(rule=rule)[:_ROWS]),
        deliveries=delivery_rows(rights, deliveries),
        is_sending=any(each.due_at for each in deliveries),
        lacks_mail_server=bool(rule.emails) and not is_configured(),
        has_worker=live_clusters().exists(),
    )


def edit(request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
    """`?workflow=ID` or `?folder=ID` says what a new rule is to watch."""
    rights = rights_of(request)
    if pk is None and not rights.holds_anywhere(Level.MANAGE):
        raise Forbidden("Only someone who manages a workflow or folder can set up alerts for it.")
    rule = _visible_rule(request, pk) if pk else AlertRule()
    title = f"Edit '{rule.name}'" if pk else "Add an alert rule"
    scope = next(
        (f"{kind}:{request.GET[kind]}" for kind in ("workflow", "folder") if kind in request.GET), ""
    )
    back, watched = way_back(rule), _scope(rights, rule) if pk else ""
    with held(request, rule, after=lambda: feed.hold_scan(timezone.now())):
        form = RuleForm(posted(request), rights, rule, scope)
        if pk:
            webhook = (rule.sealed_webhook_url, rule.sealed_webhook_secret)
            refuse_if_stale(form, {"The webhook was changed.": webhook})
        if form.is_valid():
            with refusal_as_form_error(form):
                verbs.save_rule(actor_of(request), rule, *form.apply())
                messages.success(request, f"Saved '{rule.name}'.")
                return redirect(_PAGE, rule.pk)
    if is_stale(form):
        forget_and_ask_again(form, "webhook_url", "address")
    ask_again(form, "webhook_secret", "secret")
    return render_page(request, f"{_TEMPLATES}/form.html", title, form=form, back=back, watched=watched)


@require_POST
def send_test(request: HttpRequest, pk: UUID) -> HttpResponse:
    rule = _visible_rule(request, pk)
    with refusal_as_message(request):
        if verbs.send_test(actor_of(request), rule):
            messages.success(request, "The test is on its way. Its result appears under Deliveries.")
        else:
            messages.warning(request, "This rule tells nobody, so there is nothing to send.")
    return redirect(_PAGE, pk)


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    rule = _visible_rule(request, pk)
    if request.method != "POST":
        return render_page(
            request,
            f"{_TEMPLATES}/delete.html",
            f"Delete '{rule.name}'?",
            noun="rule",
            back=way_back(rule, "Delete"),
            obstacle=verbs.obstacle_to_deleting(rule),
            unsent=rule.deliveries.filter(due_at__isnull=False).count(),
        )
    with refusal_as_message(request):
        verbs.delete_rule(actor_of(request), rule)
        messages.success(request, f"Deleted '{rule.name}'.")
        return redirect("admin:executions_alertrule_changelist")
    return redirect(_PAGE, pk)


def _rules(request: HttpRequest) -> QuerySet[AlertRule]:
    undelivered = AlertDelivery.objects.filter(rule=OuterRef("pk"), incident__isnull=False).exclude(error="")
    return (
        visible_rules(rights_of(request))
        .select_related("author", "workflow", "folder", "notify_workflow")
        .annotate(
            is_alerting=Exists(AlertIncident.objects.filter(rule=OuterRef("pk"), closed_at=None)),
            has_undelivered=Exists(undelivered),
        )
    )


def _visible_rule(request: HttpRequest, pk: UUID) -> AlertRule:
    return get_object_or_404(_rules(request), pk=pk)


def _badges(rule: Any, objection: str) -> str:
    """The rule comes from `_rules`."""
    if not rule.is_enabled:
        state = badge("Off", "off")
    elif objection:
        state = badge("Suspended", "warning")
    else:
        state = badge("Alerting", "bad") if rule.is_alerting else badge("Watching", "good")
    more = [badge("Undelivered", "warning")] if rule.has_undelivered else []
    return format_html_join(" ", "{}", ([each] for each in (state, *more)))


def _scope(rights: Rights, rule: AlertRule) -> str:
    if rule.folder_id:
        return format_html(
            '<a href="{}">{}</a> (folder)', folder_url(rule.folder_id), shown_path(rights, rule.folder_id)
        )
    url = reverse("admin:workflows_workflow_change", args=[rule.workflow_id])
    return format_html('<a href="{}">{}</a>', url, rule.workflow)


def _recipients(rights: Rights, rule: AlertRule) -> str:
    told = [*rule.emails, *([f"a webhook at {rule.webhook_host}"] if rule.webhook_host else [])]
    if workflow := rule.notify_workflow:
        told.append(
            f"the workflow '{workflow}'" if rights.level(workflow) else "a workflow that you cannot see"
        )
    return ", ".join(told) or "Nobody; incidents only show here"


@admin.register(AlertRule)
class AlertRuleAdmin(RightsAdmin[AlertRule]):
    change_list_template = f"{_TEMPLATES}/list.html"
    search_fields = ("name", "workflow__name", "folder__name")
    sortable_by = ("name",)

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.holds_anywhere(Level.MANAGE)

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", edit, "add"),
            *self.object_routes(page),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/test/", send_test, "test"),
            self.route("<uuid:pk>/delete/", delete, "delete"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AlertRule]:
        return _rules(request)

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        rights, authors = rights_of(request), Authors()

        def state(rule: AlertRule) -> str:
            return _badges(rule, authors.objection(rule))

        def watches(rule: AlertRule) -> str:
            return _scope(rights, rule)

        def alerts_when(rule: AlertRule) -> str:
            return condition_in_words(rule)

        def tells(rule: AlertRule) -> str:
            return _recipients(rights, rule)

        return ["name", state, watches, alerts_when, tells]
