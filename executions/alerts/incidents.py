"""Opens and closes incidents, and forgets old ones.

Open and close them under the scan's lock: their messages commit with them.
"""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from executions.alerts import messages
from executions.models import Execution
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from workflows.definition.problems import shorten

logger = logging.getLogger(__name__)

STARTED_BY_ALERT = "alert:"
SUSPENDED = "suspended"
"""The key of the incident that is about the rule itself."""
_MOST_DETAIL_CHARACTERS = 2000
_FORGOTTEN_PER_CALL = 500

Channel = AlertDelivery.Channel
Recipient = tuple[str, str]
"""A channel and, for email, the address."""


@dataclass(frozen=True)
class Finding:
    """Something that is wrong. While its key keeps being found, it is the same incident."""

    key: str
    summary: str
    workflow_id: UUID | None = None
    run_id: UUID | None = None
    detail: str = ""


@transaction.atomic
def open_incident(rule: AlertRule, finding: Finding, now: datetime) -> AlertIncident:
    incident = AlertIncident.objects.create(
        rule=rule,
        key=finding.key,
        workflow_id=finding.workflow_id,
        run_id=finding.run_id,
        summary=finding.summary,
        detail=shorten(finding.detail, _MOST_DETAIL_CHARACTERS),
        opened_at=now,
    )
    recipients = fit_for(incident, recipients_of(rule))
    queue(rule, incident, messages.about(incident, finding.run_id), recipients, now)
    logger.warning("Alert %r: %r", rule.name, incident.summary)
    return incident


@transaction.atomic
def close_incident(
    incident: AlertIncident, resolution: str, now: datetime, run_id: UUID | None = None
) -> None:
    """The all-clear goes to those who were sent the alert."""
    incident.closed_at, incident.resolution = now, resolution
    incident.save(update_fields=["closed_at", "resolution"])
    recipients = dict.fromkeys(incident.deliveries.values_list("channel", "email"))
    queue(incident.rule, incident, messages.about(incident, run_id), recipients, now)
    logger.info("All clear for %r: %r", incident.rule.name, resolution)


def recipients_of(rule: AlertRule) -> list[Recipient]:
    """Each address on its own, so that one full mailbox makes nobody else get the mail twice."""
    others = ((Channel.WEBHOOK, rule.sealed_webhook_url), (Channel.WORKFLOW, rule.notify_workflow_id))
    emails: list[Recipient] = [(Channel.EMAIL, each) for each in rule.emails]
    return emails + [(name, "") for name, is_set in others if is_set]


def fit_for(incident: AlertIncident, recipients: list[Recipient]) -> list[Recipient]:
    # A failing alert workflow would start itself, or another that starts it, for ever. And a suspended
    # rule has nobody in whose name it could start one.
    if _stems_from_alert(incident.run_id) or incident.key == SUSPENDED:
        return [each for each in recipients if each[0] != Channel.WORKFLOW]
    return recipients


def queue(
    rule: AlertRule,
    incident: AlertIncident | None,
    message: messages.Message,
    recipients: Iterable[Recipient],
    now: datetime,
) -> list[AlertDelivery]:
    """A test, which has no incident, gets one attempt: whoever sent it is waiting for the result."""
    last_in_line: dict[Recipient, AlertDelivery] = {}
    if incident:
        pending = rule.deliveries.filter(due_at__isnull=False, incident__key=incident.key)
        waiting = list(pending.only("rule", "channel", "email", "after"))
        followed = {each.after_id for each in waiting}
        last_in_line = {(each.channel, each.email): each for each in waiting if each.pk not in followed}
    return AlertDelivery.objects.bulk_create(
        AlertDelivery(
            rule=rule,
            incident=incident,
            event=message["event"],
            channel=channel,
            email=email,
            message_json=json.dumps(message),
            after=last_in_line.get((channel, email)),
            due_at=now,
            give_up_at=retry_until(now) if incident else now,
        )
        for channel, email in recipients
    )


def retry_until(now: datetime) -> datetime:
    return now + timedelta(hours=settings.NODEPILOT_ALERT_RETRY_HOURS)


def _stems_from_alert(run_id: UUID | None) -> bool:
    while run_id and (run := Execution.objects.filter(pk=run_id).only("triggered_by", "parent").first()):
        if run.triggered_by.startswith(STARTED_BY_ALERT):
            return True
        run_id = run.parent_id
    return False


def forget_old_incidents() -> None:
    """Past incidents and their deliveries are kept for NODEPILOT_ALERT_KEEP_DAYS."""
    before = timezone.now() - timedelta(days=settings.NODEPILOT_ALERT_KEEP_DAYS)
    closed = AlertIncident.objects.filter(opened_at__lt=before, closed_at__lt=before)
    tests = AlertDelivery.objects.filter(incident=None, created_at__lt=before)
    for rows in (closed, tests):
        rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:_FORGOTTEN_PER_CALL])).delete()
