"""Delivers the stored messages, on threads that outlive the task which starts them.

A cluster keeps only one worker free for short tasks, and a slow mail server must not delay its heartbeat.
A thread that dies with its process loses nothing: its claim runs out, and the message is due again.
"""

import logging
import threading
from datetime import datetime, timedelta

from django.db import Error, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from executions.alerts import channels
from executions.alerts.access import Authors
from executions.alerts.incidents import SUSPENDED
from executions.models.alerts import AlertDelivery
from workflows.definition.problems import shorten

logger = logging.getLogger(__name__)

MOST_THREADS = 4
CLAIMED_FOR = timedelta(minutes=3)
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 900

State = AlertDelivery.State
_free_threads = threading.BoundedSemaphore(MOST_THREADS)


def start_senders() -> None:
    for _ in _due(timezone.now()).values("pk")[:MOST_THREADS]:
        if _free_threads.acquire(blocking=False):
            threading.Thread(target=_work, name="alert-sender", daemon=True).start()


def send_due(now: datetime | None = None) -> None:
    """Until nothing is left. Any number of threads and processes may do this at once."""
    while waiting := list(_due(now or timezone.now()).values_list("pk", "attempts", "due_at")[:MOST_THREADS]):
        for pk, attempts, due_at in waiting:
            unclaimed = AlertDelivery.objects.filter(pk=pk, attempts=attempts, due_at=due_at)
            if unclaimed.update(
                attempts=attempts + 1, due_at=(now or timezone.now()) + CLAIMED_FOR, error=""
            ):
                _attempt(AlertDelivery.objects.filter(pk=pk, attempts=attempts + 1), now)
                break


def _work() -> None:
    try:
        send_due()
    except Error as error:
        logger.warning("Alerts wait for the database: %s", error)
    finally:
        _free_threads.release()
        connection.close()


def _due(now: datetime) -> QuerySet[AlertDelivery]:
    # First attempts first, so that a receiver which is down does not hold up news for the others.
    return AlertDelivery.objects.filter(due_at__lte=now, after__due_at=None).order_by("attempts", "due_at")


def _attempt(claimed: QuerySet[AlertDelivery], now: datetime | None) -> None:
    if (delivery := claimed.select_related("rule__author", "incident").first()) is None:
        return
    try:
        is_about_the_rule = delivery.incident and delivery.incident.key == SUSPENDED
        if not is_about_the_rule and (objection := Authors().objection(delivery.rule)):
            raise channels.Undelivered(objection)
        if delivery.channel == AlertDelivery.Channel.WORKFLOW:
            # The run and its receipt commit together, so this channel never delivers twice.
            with transaction.atomic():
                if _mark_sent(claimed):
                    claimed.update(run_id=channels.start_workflow(delivery).pk)
        else:
            channels.send(delivery)
            _mark_sent(claimed)
    except channels.Undelivered as failure:
        _mark_failed(claimed, delivery, str(failure), now or timezone.now())
    except Error:
        raise
    except Exception as error:
        logger.exception("An alert could not be sent.")
        message = f"NodePilot failed to send it ({type(error).__name__}). The worker's log has the cause."
        _mark_failed(claimed, delivery, message, now or timezone.now())


def _mark_sent(claimed: QuerySet[AlertDelivery]) -> bool:
    return bool(claimed.update(state=State.SENT, sent_at=timezone.now(), due_at=None))


def _mark_failed(
    claimed: QuerySet[AlertDelivery], delivery: AlertDelivery, error: str, now: datetime
) -> None:
    pause = min(_FIRST_PAUSE_SECONDS * 2 ** (delivery.attempts - 1), _LONGEST_PAUSE_SECONDS)
    if now < delivery.give_up_at:
        claimed.update(error=shorten(error, 1000), due_at=now + timedelta(seconds=pause))
    else:
        claimed.update(error=shorten(error, 1000), due_at=None, state=State.FAILED)
        logger.error("A message of the alert rule %r was not delivered: %s", delivery.rule.name, error)
