"""Tells drivers that the database has news. A missed ring only costs time: drivers also look each second."""

import selectors
import threading
from collections.abc import Callable

import psycopg
from django.db import Error, connection

_CHANNEL = "nodepilot"
_BUSIEST_POLL_SECONDS = 0.005
_IDLE_POLL_SECONDS = 0.1
_STOP_CHECK_SECONDS = 0.2


def ring() -> None:
    """Takes effect when the transaction commits. On SQLite, the commit itself is the news."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {_CHANNEL}")


def listen(on_ring: Callable[[], None], done: threading.Event) -> None:
    """Runs on a thread of its own until `done` is set."""
    while not done.is_set():
        try:
            (_listen_to_postgresql if connection.vendor == "postgresql" else _watch_sqlite)(on_ring, done)
        except (Error, psycopg.Error):
            done.wait(1)
        finally:
            connection.close()


def _listen_to_postgresql(on_ring: Callable[[], None], done: threading.Event) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"LISTEN {_CHANNEL}")
    on_ring()
    # libpq directly: psycopg's own wait costs an idle driver several times as much.
    libpq = connection.connection.pgconn
    with selectors.DefaultSelector() as selector:
        selector.register(libpq.socket, selectors.EVENT_READ)
        while not done.is_set():
            if selector.select(_STOP_CHECK_SECONDS):
                libpq.consume_input()
                if list(iter(libpq.notifies, None)):
                    on_ring()


def _watch_sqlite(on_ring: Callable[[], None], done: threading.Event) -> None:
    seen = None
    pause = _BUSIEST_POLL_SECONDS
    with connection.cursor() as cursor:
        while not done.wait(pause):
            cursor.execute("PRAGMA data_version")
            version = cursor.fetchone()
            if version == seen:
                pause = min(pause * 1.5, _IDLE_POLL_SECONDS)
            else:
                seen, pause = version, _BUSIEST_POLL_SECONDS
                on_ring()
