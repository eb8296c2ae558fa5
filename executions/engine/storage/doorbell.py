"""Tells drivers that the database has news. A missed ring only costs time: drivers also look each second."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import Error, connection

_CHANNEL = "nodepilot"
_BUSIEST_POLL_SECONDS = 0.005
_IDLE_POLL_SECONDS = 0.1


def ring() -> None:
    """Takes effect when the transaction commits. On SQLite, the commit itself is the news."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {_CHANNEL}")


@contextmanager
def listening(on_ring: Callable[[], None]) -> Iterator[threading.Thread]:
    """Calls `on_ring` from a thread of its own, for as long as the block lasts."""
    done = threading.Event()
    # A selector cannot wait for an Event.
    done_reader, done_writer = socket.socketpair()
    thread = threading.Thread(target=_listen, args=(on_ring, done, done_reader), daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        done_writer.close()
        thread.join(timeout=1)


def _listen(on_ring: Callable[[], None], done: threading.Event, done_reader: socket.socket) -> None:
    with done_reader:
        while not done.is_set():
            try:
                if connection.vendor == "postgresql":
                    with connection.wrap_database_errors:
                        _listen_to_postgresql(on_ring, done_reader)
                else:
                    _watch_sqlite(on_ring, done)
            except Error:
                done.wait(1)
            finally:
                connection.close()


def _listen_to_postgresql(on_ring: Callable[[], None], done_reader: socket.socket) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"LISTEN {_CHANNEL}")
    on_ring()
    # libpq directly: psycopg's own wait costs an idle driver several times as much.
    libpq = connection.connection.pgconn
    with selectors.DefaultSelector() as selector:
        selector.register(libpq.socket, selectors.EVENT_READ)
        selector.register(done_reader, selectors.EVENT_READ)
        while all(key.fileobj is not done_reader for key, _ in selector.select()):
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
