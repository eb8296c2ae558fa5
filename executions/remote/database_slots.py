"""Caps the connections that one process has open to one database, which seldom takes more than a hundred."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from django.conf import settings

from executions.connectors.sql.database import Database
from executions.remote.waiting import Caller

_QUIET_WAIT_SECONDS = 0.5
_gates: WeakValueDictionary[object, threading.Semaphore] = WeakValueDictionary()
_lock = threading.Lock()


@contextmanager
def connection_slot(database: Database, caller: Caller) -> Iterator[None]:
    cap = settings.NODEPILOT_SQL_PER_DATABASE
    with _lock:
        gate = _gates.setdefault((database.host, database.port, database.name), threading.Semaphore(cap))
    if not gate.acquire(timeout=_QUIET_WAIT_SECONDS):
        with caller.queued(f"Waiting for one of the {cap} connections to the database."):
            while not gate.acquire(timeout=_QUIET_WAIT_SECONDS):
                caller.stop.check()
    try:
        yield
    finally:
        gate.release()
