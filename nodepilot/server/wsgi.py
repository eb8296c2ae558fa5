"""The WSGI application."""

from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from nodepilot.core.booting import set_up_django
from nodepilot.core.outages import end_idle_transactions

_IDLE_TRANSACTION_SECONDS = 30
"""Longer than a lease, because a request that is cut off is not repeated."""


@receiver(connection_created)
def _limit_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    end_idle_transactions(connection, _IDLE_TRANSACTION_SECONDS)


# The pages are loaded now, and not by the first requests' threads at once.
set_up_django("nodepilot.urls")
application = WSGIHandler()
