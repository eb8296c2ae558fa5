"""Drives runs in the calling process, for `nodepilot run` and for tests."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from executions.engine.driver import Driver
from executions.engine.storage.claiming import Work
from executions.engine.storage.lease import Identity
from workflows.definition.catalog import NodeType, catalog


@contextmanager
def driving(
    types: Mapping[str, NodeType] = catalog, clock: Callable[[], datetime] = timezone.now
) -> Iterator[threading.Thread]:
    """A driver on a thread, for as long as the block lasts. Then it hands its runs over."""
    identity = Identity(Work("default"), worker="this process", is_resident=True)
    identity.take_lease()
    done = threading.Event()
    capacity = settings.NODEPILOT_RUNS_PER_TASK
    driver = Driver(identity, capacity=capacity, should_stop=done.is_set, types=types, clock=clock)
    thread = threading.Thread(target=driver.drive, name="driver", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        driver.check_for_stop()
        thread.join()
