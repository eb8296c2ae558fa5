"""The WSGI application."""

import os
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from nodepilot.core.outages import end_idle_transactions
from nodepilot.server.process import frozen_from_gc

_IDLE_TRANSACTION_SECONDS = 30
"""Longer than a lease, because a request that is cut off is not repeated."""


@receiver(connection_created)
def _limit_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    end_idle_transactions(connection, _IDLE_TRANSACTION_SECONDS)


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
with frozen_from_gc():
    application = get_wsgi_application()
