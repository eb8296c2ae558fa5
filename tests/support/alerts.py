"""Alert rules, and ended runs for them to count."""

from datetime import timedelta

from django.test import override_settings
from django.utils import timezone

from executions.alerts.evaluation import evaluate
from executions.alerts.verbs import save_rule
from executions.models.alerts import AlertDelivery, AlertRule
from tests.support.api import stored_run
from workflows.models import Workflow

MAIL_SERVER = {"NODEPILOT_SMTP_HOST": "127.0.0.1", "NODEPILOT_SMTP_FROM": "nodepilot@example.test"}
"""Enough to save a rule with addresses."""
_STATUSES = {
    "ok": "Succeeded",
    "partial": "Succeeded",
    "failed": "Failed",
    "cancelled": "Cancelled",
    "": "Skipped",
}


def make_rule(scope, condition="streak", *, by=None, url=None, secret=None, **fields):
    fields = {"name": "Watch", "emails": ["ops@example.test"]} | fields
    rule = AlertRule(
        condition=condition, **{"workflow" if isinstance(scope, Workflow) else "folder": scope}, **fields
    )
    with override_settings(**MAIL_SERVER):
        save_rule(by, rule, url, secret)
    return rule


def ended(workflow, *outcomes, **fields):
    """An empty outcome is a start that was skipped. Returns the last run."""
    for outcome in outcomes:
        run = stored_run(
            workflow, _STATUSES[outcome], outcome=outcome, **{"completed_at": timezone.now()} | fields
        )
    return run


def later(**time):
    return timezone.now() + timedelta(**time)


def events(now=None):
    """Evaluates, and returns every message that has been stored so far."""
    evaluate(now)
    return list(AlertDelivery.objects.order_by("created_at").values_list("event", flat=True))
