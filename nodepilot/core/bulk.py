"""Long writes go in batches, since SQLite has one writer at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

# SQLite has no queue for its write lock: those who wait for it try again every 100 ms at the latest.
_PAUSE_SECONDS = 0.11
_LONG_WAIT_SECONDS = 0.5


def let_others_write() -> None:
    """Call between two transactions. Without a pause, the second nearly always gets the lock first."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(_PAUSE_SECONDS)


@contextmanager
def noting_the_wait() -> Iterator[bool]:
    """A transaction that tells if it waited long for SQLite's lock, as a silent driver may have too."""
    began = time.monotonic()
    with transaction.atomic():
        yield connection.vendor == "sqlite" and time.monotonic() - began > _LONG_WAIT_SECONDS
