"""When a rule's recipients change, the news that is still due follows them."""

from contextlib import suppress
from datetime import datetime

from django.db.models import Q

from executions.alerts import incidents, messages
from executions.alerts.incidents import Channel, Recipient
from executions.models.alerts import AlertDelivery, AlertRule
from nodepilot.core.crypto import Undecryptable, unseal

State, Event = AlertDelivery.State, AlertDelivery.Event


def follow_change(rule: AlertRule, before: AlertRule, now: datetime) -> None:
    """New recipients hear of what is open, and of what was still on its way to an address that is gone."""
    gone = set(before.emails) - set(rule.emails)
    unsent = rule.deliveries.filter(email__in=gone, event=Event.ALERT).exclude(state=State.SENT)
    stranded = list(unsent.filter(Q(state=State.PENDING) | Q(incident__closed_at=None)))
    added = _added(rule, before) if rule.is_enabled else []
    concerned = rule.incidents.filter(Q(closed_at=None) | Q(pk__in=[each.incident_id for each in stranded]))
    # Saving ends a suspension.
    for incident in concerned.exclude(key=incidents.SUSPENDED).order_by("opened_at"):
        alerts = incident.deliveries.filter(event=Event.ALERT)
        # One that is pending goes to the webhook or workflow that the rule has by then.
        reached = alerts.filter(Q(state=State.PENDING) | Q(state=State.SENT, channel=Channel.EMAIL))
        served = set(reached.values_list("channel", "email"))
        recipients = incidents.fit_for(incident, [each for each in added if each not in served])
        incidents.queue(rule, incident, messages.alert_of(incident), recipients, now)
        if incident.closed_at:
            incidents.queue(rule, incident, messages.about(incident, None), recipients, now)
    for alert in stranded:
        # With its all-clear. A mistyped address may be a stranger's.
        rule.deliveries.filter(incident=alert.incident_id, email=alert.email).delete()


def _added(rule: AlertRule, before: AlertRule) -> list[Recipient]:
    same = {(Channel.EMAIL, each) for each in before.emails}
    if _webhook_url(rule) == _webhook_url(before):
        same.add((Channel.WEBHOOK, ""))
    if rule.notify_workflow_id == before.notify_workflow_id:
        same.add((Channel.WORKFLOW, ""))
    return [each for each in incidents.recipients_of(rule) if each not in same]


def _webhook_url(rule: AlertRule) -> str:
    with suppress(Undecryptable):
        return str(unseal(rule.sealed_webhook_url))
    return ""
