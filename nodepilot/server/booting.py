"""Makes a process cheaper to start and to end."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def frozen_from_gc() -> Iterator[None]:
    """Goes around Django's set-up. What that makes lasts as long as the process, so no collection visits it.

    Otherwise the collector walks all of it many times over: while it grows, in each fork, and at the exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
