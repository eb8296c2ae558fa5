"""How a process starts cheaply, and the ways in which it is asked to stop."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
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


def on_signals(callback: Callable[[], object]) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        # nohup asks for hang-ups to be ignored.
        if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):
            signal.signal(number, lambda *_: callback())


def on_end_of_input(callback: Callable[[], object]) -> None:
    """The supervisor holds its children's standard input open, so this also fires if it is killed."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        callback()

    threading.Thread(target=wait, name="lifeline", daemon=True).start()
