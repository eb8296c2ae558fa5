"""A process that freezes in a transaction must not keep its row locks, since others would wait for them."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

WEB_SECONDS = 30
"""Longer than a lease, because a request that is cut off is not repeated."""


def end_idle_transactions(connection: BaseDatabaseWrapper, seconds: int) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = {seconds * 1000:d}")


def limit_web_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    end_idle_transactions(connection, WEB_SECONDS)
