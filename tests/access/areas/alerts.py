from django.utils import timezone

from executions.alerts.verbs import save_rule
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from tests.access.table import ADMIN, ADMIN_UNSEEN, SIGNED_IN, VIEW, VIEW_ANY, Row, rows
from tests.access.world import CONFIG, NAME, SECRET

_RULE = {"name": "New", "condition": "streak"}

API = [
    *(Row(method, "api/webhooks/<path:address>", (404,) * 6) for method in ("GET", "POST", "PUT", "DELETE")),
    *rows(
        "api/alerts/",
        "alert_rule",
        ("GET", "rules", SIGNED_IN),
        ("POST", "rules", ADMIN, _RULE | {"workflowId": "{workflow}"}),
        ("GET", "rules/<guid:id>", ADMIN_UNSEEN),
        ("PUT", "rules/<guid:id>", ADMIN_UNSEEN, _RULE),
        ("DELETE", "rules/<guid:id>", ADMIN_UNSEEN),
        ("POST", "rules/<guid:id>/test", ADMIN_UNSEEN),
        ("GET", "incidents", SIGNED_IN),
        ("GET", "deliveries", SIGNED_IN),
    ),
    Row("POST", "api/alerts/deliveries/<guid:id>/resend", ADMIN_UNSEEN, "alert_delivery"),
]
ADMIN_PAGES = [
    *rows(
        "admin/executions/alertrule/",
        "alert_rule",
        ("GET", "", ADMIN),
        ("GET", "add/", ADMIN),
        ("POST", "add/", ADMIN, _RULE | {"scope": "folder:{folder}"}),
        ("GET", "<uuid:pk>/", SIGNED_IN),
        ("GET", "<uuid:pk>/change/", ADMIN_UNSEEN),
        ("GET", "<uuid:pk>/edit/", ADMIN_UNSEEN),
        ("POST", "<uuid:pk>/edit/", ADMIN_UNSEEN, _RULE),
        ("POST", "<uuid:pk>/test/", ADMIN_UNSEEN),
        ("GET", "<uuid:pk>/delete/", ADMIN_UNSEEN),
        ("POST", "<uuid:pk>/delete/", ADMIN_UNSEEN),
    ),
    *rows(
        "admin/executions/alertincident/",
        "incident",
        ("GET", "", VIEW_ANY),
        ("GET", "<uuid:pk>/", SIGNED_IN),
        ("GET", "<uuid:pk>/change/", VIEW),
    ),
    Row("GET", "admin/executions/alertdelivery/", ADMIN),
    Row("POST", "admin/executions/alertdelivery/<uuid:pk>/resend/", ADMIN_UNSEEN, "alert_delivery"),
]


def populate(world):
    """No worker runs, so nothing is sent."""
    now, workflow = timezone.now(), world.workflow
    rule = world.alert_rule = AlertRule(name=f"{NAME}-rule", workflow=workflow, condition="streak")
    save_rule(None, rule, f"http://127.0.0.1:{world.machine.port}/{SECRET}", SECRET * 3)
    world.incident = AlertIncident.objects.create(
        rule=rule, workflow=workflow, summary=NAME, detail=CONFIG, opened_at=now, closed_at=now
    )
    world.alert_delivery = AlertDelivery.objects.create(
        rule=rule,
        incident=world.incident,
        event="alert",
        channel="webhook",
        state="failed",
        error="Down.",
        give_up_at=now,
    )
