"""What can be done to alert rules. Each verb checks permissions and writes the audit entry."""

from django.db import transaction
from django.utils import timezone

from executions.alerts import feed, incidents, messages
from executions.alerts.access import Authors
from executions.alerts.readdressing import follow_change
from executions.connectors import signing
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import parse_url
from executions.connectors.mail import is_configured, read_addresses
from executions.models.alerts import AlertDelivery, AlertRule
from nodepilot.core import audit
from nodepilot.core.changes import values_of
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, Forbidden, NotFound, Refusal, field_refusal
from nodepilot.core.models import User
from workflows.resources.auditing import describe_change
from workflows.rights import Level, Rights
from workflows.verbs.saving import require_valid, stored_state

MOST_EMAILS = 20
_MOST_URL_CHARACTERS = 2000
_NEED_A_TIME = (AlertRule.Condition.NO_SUCCESS, AlertRule.Condition.LONG_RUN)


@transaction.atomic
def save_rule(
    actor: User | None, rule: AlertRule, webhook_url: str | None = None, webhook_secret: str | None = None
) -> None:
    """The actor answers for the rule from now on. None keeps the webhook's address or secret."""
    now, rights = timezone.now(), Rights(actor)
    scan = feed.hold_scan(now)
    stored = stored_state(rule)
    if stored:
        _require_manages(rights, stored)
        if (rule.workflow_id, rule.folder_id) != (stored.workflow_id, stored.folder_id):
            # Its incidents would show those who manage the new place what happened in the old one.
            raise Refusal("A rule stays with its workflow or folder. Make a new one for another.")
    elif (rule.workflow_id is None) == (rule.folder_id is None):
        raise Refusal("Name either a workflow or a folder to watch.")
    rights.require(Level.MANAGE, rule.scope, "set up alerts here")
    if rule.notify_workflow:
        rights.require(Level.RUN, rule.notify_workflow, "run the workflow that this rule starts")
    _set_webhook(rule, webhook_url, webhook_secret)
    _check(rule)
    _require_mail_server(rule, stored)

    if stored and (stored.condition != rule.condition or stored.is_enabled != rule.is_enabled):
        _reset(stored, "The rule was changed." if rule.is_enabled else "The rule was switched off.")
        rule.armed_at = now
    if not AlertRule.objects.filter(is_enabled=True).exists():
        feed.restart(scan, now)
    rule.author, rule.author_name, rule.updated_at = actor, actor.username if actor else "", now
    rule.save()
    if stored:
        follow_change(rule, stored, now)
    scan.checked_at = None
    scan.save()
    detail = describe_change(stored, rule, _audited(stored), _audited(rule)) if stored else _describe(rule)
    audit.record(actor, "alert-rule.change" if stored else "alert-rule.create", rule, detail)


@transaction.atomic
def delete_rule(actor: User | None, rule: AlertRule) -> None:
    """Its incidents and deliveries go with it."""
    feed.hold_scan(timezone.now())
    _require_manages(Rights(actor), rule)
    if obstacle := obstacle_to_deleting(rule):
        raise obstacle
    audit.record(actor, "alert-rule.delete", rule)
    rule.delete()


def obstacle_to_deleting(rule: AlertRule) -> Conflict | None:
    if not rule.incidents.filter(closed_at=None).exists():
        return None
    return Conflict(f"'{rule}' has an open incident. Switch the rule off first, which sends the all-clear.")


@transaction.atomic
def send_test(actor: User | None, rule: AlertRule) -> list[AlertDelivery]:
    """A worker sends it as it would send an alert, so the test covers the worker's settings too."""
    rights, now = Rights(actor), timezone.now()
    _require_may_send(rights, rule, starts_workflow=True)
    audit.record(actor, "alert-rule.test", rule)
    return incidents.queue(rule, None, messages.for_test(rule, now), incidents.recipients_of(rule), now)


@transaction.atomic
def send_again(actor: User | None, delivery: AlertDelivery) -> None:
    """For one that failed for good, or that is waiting for its next attempt."""
    rule, now = delivery.rule, timezone.now()
    _require_may_send(Rights(actor), rule, starts_workflow=delivery.channel == AlertDelivery.Channel.WORKFLOW)
    if (
        delivery.email
        and delivery.email not in rule.emails
        and delivery.event != AlertDelivery.Event.ALL_CLEAR
    ):
        raise Conflict(f"The rule no longer tells {delivery.email}.")
    others = AlertDelivery.objects.filter(
        incident=delivery.incident, channel=delivery.channel, email=delivery.email
    )
    if delivery.event == AlertDelivery.Event.ALERT and others.filter(state=AlertDelivery.State.SENT).exists():
        raise Conflict("This alert or its all-clear has arrived already.")
    # The error is empty while an attempt is under way.
    unsent = AlertDelivery.objects.filter(pk=delivery.pk).exclude(error="")
    until = incidents.retry_until(now) if delivery.incident_id else now
    if not unsent.update(state=AlertDelivery.State.PENDING, due_at=now, give_up_at=until):
        raise Conflict("This message has been sent, or is on its way.")
    audit.record(actor, "alert-rule.resend", rule, f"delivery {delivery.pk}")


def _require_manages(rights: Rights, rule: AlertRule) -> None:
    if rights.level(rule.scope) < Level.MANAGE:
        raise NotFound("There is no such alert rule.")


def _require_may_send(rights: Rights, rule: AlertRule, *, starts_workflow: bool) -> None:
    _require_manages(rights, rule)
    if objection := Authors().objection(rule):
        raise Conflict(f"{objection} Save the rule to take it over.")
    if starts_workflow and rule.notify_workflow and rights.level(rule.notify_workflow) < Level.RUN:
        raise Forbidden("You are not allowed to run the workflow that this rule starts.", "missing_right")


def _reset(rule: AlertRule, why: str) -> None:
    for incident in rule.incidents.filter(closed_at=None):
        incidents.close_incident(incident, f"{why} The trouble itself may not be over.", timezone.now())
    rule.tallies.all().delete()


def _set_webhook(rule: AlertRule, url: str | None, secret: str | None) -> None:
    if url is not None:
        url = url.strip()
        rule.webhook_host, rule.sealed_webhook_url = (_host_of(url), seal(url)) if url else ("", "")
    if not rule.sealed_webhook_url:
        rule.sealed_webhook_secret = ""
    elif secret is not None or not rule.sealed_webhook_secret:
        if signing.is_weak(secret or ""):
            raise field_refusal("webhook_secret", f"must have {signing.SHORTEST_SECRET_BYTES} bytes or more.")
        rule.sealed_webhook_secret = seal(secret)


def _host_of(url: str) -> str:
    """The address policy is applied when sending, to what the name then resolves to."""
    if not url.isprintable() or len(url) > _MOST_URL_CHARACTERS:
        raise field_refusal("webhook_url", f"must be one line of up to {_MOST_URL_CHARACTERS} characters.")
    try:
        return parse_url(url).netloc.decode()
    except OutboundError as error:
        raise field_refusal("webhook_url", str(error)) from None


def _check(rule: AlertRule) -> None:
    rule.name = rule.name.strip()
    try:
        addresses = [each.addr_spec for each in read_addresses(rule.emails)]
    except ValueError as error:
        raise field_refusal("emails", f"{error}.") from None
    rule.emails = list({each.lower(): each for each in addresses}.values())
    require_valid(rule)
    if rule.condition in _NEED_A_TIME and not rule.seconds:
        raise field_refusal("seconds", "this condition needs a length of time.")
    if len(rule.emails) > MOST_EMAILS:
        raise field_refusal("emails", f"over the limit of {MOST_EMAILS} addresses. Use a mailing list.")


def _require_mail_server(rule: AlertRule, stored: AlertRule | None) -> None:
    """Only for what is new, so that a rule can still be mended or switched off once the server is gone."""
    told = stored.emails if stored and stored.is_enabled else []
    if rule.is_enabled and set(rule.emails) - set(told) and not is_configured():
        raise field_refusal(
            "emails",
            "no mail server is set up, so nobody would be told. "
            "Set NODEPILOT_SMTP_HOST and NODEPILOT_SMTP_FROM, or use a webhook or a workflow.",
        )


def _audited(rule: AlertRule) -> dict[str, object]:
    unedited = {"webhook host": rule.webhook_host, "author": rule.author_name}
    return values_of(rule) | {"emails": set(rule.emails)} | unedited


def _describe(rule: AlertRule) -> str:
    told = [
        *rule.emails,
        rule.webhook_host,
        f"workflow '{rule.notify_workflow}'" if rule.notify_workflow else "",
    ]
    state = "" if rule.is_enabled else "; switched off"
    recipients = ", ".join(filter(None, told)) or "nobody"
    return f"'{rule.scope}': {messages.condition_in_words(rule)}; tells {recipients}{state}"
