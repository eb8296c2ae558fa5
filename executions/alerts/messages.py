"""What a notification says. All three channels carry the same fields."""

import html
from copy import copy
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from executions.alerts.durations import in_words
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from executions.wording import page_url
from nodepilot.core.times import iso_utc
from workflows.definition.problems import shorten

Message = dict[str, str]
Event = AlertDelivery.Event


def condition_in_words(rule: AlertRule) -> str:
    time, kinds = in_words(rule.seconds), AlertRule.Condition
    lasting = f" for {time}" if rule.seconds else ""
    bad = "failed or partial" if rule.partial_is_bad else "failed"
    words: dict[str, str] = {
        kinds.STREAK: f"{rule.runs} {bad} runs in a row" if rule.runs > 1 else f"A {bad} run",
        kinds.NO_SUCCESS: f"No {'' if rule.partial_is_bad else 'full or partial '}success for {time}",
        kinds.LONG_RUN: f"A run takes over {time}",
        kinds.UNHEALTHY_TRIGGER: f"A trigger is unhealthy{lasting}",
        kinds.CREDENTIAL_ON_HOLD: f"A credential is on hold{lasting}",
    }
    return words[rule.condition]


def about(incident: AlertIncident, run_id: UUID | None) -> Message:
    """The alert while the incident is open, and then its all-clear. `run_id` is the run that decided."""
    is_open = incident.closed_at is None
    return _of(incident.rule, Event.ALERT if is_open else Event.ALL_CLEAR) | {
        "incidentId": str(incident.pk),
        "summary": incident.summary if is_open else incident.resolution,
        "detail": incident.detail if is_open else f"The alert was: {incident.summary}",
        "workflowId": str(incident.workflow_id or ""),
        "workflowName": incident.workflow.name if incident.workflow else "",
        "executionId": str(run_id or ""),
        "openedAt": iso_utc(incident.opened_at),
        "closedAt": iso_utc(incident.closed_at) if incident.closed_at else "",
        "url": page_url("alertincident", incident.pk),
    }


def alert_of(incident: AlertIncident) -> Message:
    """The alert, even if the incident has been closed since."""
    as_opened = copy(incident)
    as_opened.closed_at = None
    return about(as_opened, incident.run_id)


def for_test(rule: AlertRule, now: datetime) -> Message:
    return _of(rule, Event.TEST) | {
        "summary": f"This is a test of the alert rule '{rule.name}'. Nothing is wrong.",
        "openedAt": iso_utc(now),
        "url": page_url("alertrule", rule.pk),
    }


def as_mail(message: Message) -> tuple[str, str]:
    """The subject and the text."""
    subject = f"[NodePilot] {_headline(message)}"
    facts = {
        "Rule": message["ruleName"],
        "Since": _local(message["openedAt"]),
        "Until": _local(message["closedAt"]),
        "Run": page_url("execution", message["executionId"]) if message["executionId"] else "",
        "Details": message["url"],
    }
    listed = "\n".join(f"{name}: {value}" for name, value in facts.items() if value)
    return subject, "\n\n".join(filter(None, [message["summary"], message["detail"], listed])) + "\n"


def as_chat_line(message: Message) -> str:
    """Escaped, or a workflow's name could ring a whole channel."""
    return html.escape(_headline(message), quote=False)


def _headline(message: Message) -> str:
    summary = " ".join(message["summary"].split())
    return f"{Event(message['event']).label}: {shorten(summary, 200)}"


def _of(rule: AlertRule, event: str) -> Message:
    """Every key is always there, so that a template which reads one never fails its step."""
    blank = ("incidentId", "summary", "detail", "workflowId", "workflowName", "executionId")
    return {
        "event": str(event),
        "ruleId": str(rule.pk),
        "ruleName": rule.name,
        "condition": str(rule.condition),
        **dict.fromkeys((*blank, "openedAt", "closedAt", "url"), ""),
    }


def _local(iso: str) -> str:
    return f"{timezone.localtime(datetime.fromisoformat(iso)):%Y-%m-%d %H:%M:%S %Z}" if iso else ""
