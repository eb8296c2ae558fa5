"""The three ways to tell someone: email, a signed webhook and a workflow."""

import json
import time

from executions import verbs
from executions.alerts import messages
from executions.alerts.incidents import STARTED_BY_ALERT
from executions.connectors import signing
from executions.connectors.errors import OutboundError
from executions.connectors.http import client
from executions.connectors.http.messages import Request, parse_url
from executions.connectors.mail import Mail, send_mail
from executions.models import Execution
from executions.models.alerts import AlertDelivery
from executions.states import Status
from nodepilot.core.crypto import Undecryptable, unseal
from nodepilot.core.errors import Forbidden, NotFound, Refusal

SECONDS_PER_ATTEMPT = 20


class Undelivered(Exception):
    """Even a wrong setting is worth another attempt, since someone may have put it right by then."""


def send(delivery: AlertDelivery) -> None:
    try:
        (_mail if delivery.channel == AlertDelivery.Channel.EMAIL else _call_webhook)(delivery)
    except OutboundError as error:
        raise Undelivered(str(error)) from None
    except Undecryptable as error:
        raise Undelivered(f"The webhook cannot be read. {error}") from None


def start_workflow(delivery: AlertDelivery) -> Execution:
    """In the name of the rule's author, whose right is checked anew. Call it inside a transaction."""
    rule = delivery.rule
    if rule.notify_workflow is None:
        raise Undelivered("The rule no longer names a workflow to start.")
    try:
        inputs = json.loads(delivery.message_json)
        run = verbs.start(
            rule.author, rule.notify_workflow, inputs, triggered_by=f"{STARTED_BY_ALERT}{rule.pk}"
        )
    except (NotFound, Forbidden):
        raise Undelivered(f"{rule.author_name} is no longer allowed to run the workflow.") from None
    except Refusal as refusal:
        raise Undelivered(str(refusal)) from None
    if run.status == Status.SKIPPED:
        raise Undelivered(f"The workflow is busy. {run.error_message}")
    return run


def _mail(delivery: AlertDelivery) -> None:
    subject, text = messages.as_mail(json.loads(delivery.message_json))
    # The same at each attempt, so that a mailbox can drop a copy.
    headers = {"Message-ID": f"<{delivery.pk}@nodepilot>"}
    send_mail(Mail([delivery.email], subject, text, headers=headers), seconds=SECONDS_PER_ATTEMPT)


def _call_webhook(delivery: AlertDelivery) -> None:
    rule = delivery.rule
    if not rule.sealed_webhook_url:
        raise Undelivered("The rule no longer has a webhook.")
    url, message = unseal(rule.sealed_webhook_url), json.loads(delivery.message_json)
    # Chat services that take Slack's format show `text`.
    body = json.dumps(message | {"text": messages.as_chat_line(message)}).encode()
    path, _, query = parse_url(url).raw_path.decode().partition("?")
    timestamp, delivery_id = str(int(time.time())), str(delivery.pk)
    signature = signing.sign(
        unseal(rule.sealed_webhook_secret), timestamp, delivery_id, "POST", path, query, body
    )
    headers = {
        "Content-Type": "application/json",
        signing.TIMESTAMP_HEADER: timestamp,
        signing.DELIVERY_HEADER: delivery_id,
        signing.SIGNATURE_HEADER: signing.SIGNATURE_PREFIX + signature,
    }
    # A redirect would lose the body or void the signature.
    reply = client.send(Request("POST", url, headers, body), seconds=SECONDS_PER_ATTEMPT, most_redirects=0)
    if not reply.is_success:
        raise Undelivered(f"{rule.webhook_host} answered HTTP {reply.status}.")
