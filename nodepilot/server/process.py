"""The ways in which a process is asked to stop."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import cache


def on_signals(callback: Callable[[], object]) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        # nohup asks for hang-ups to be ignored.
        if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):
            signal.signal(number, lambda *_: callback())


def on_end_of_input(callback: Callable[[], object]) -> None:
    """The supervisor holds its children's standard input open, so this also fires if it is killed."""
    lifeline = take_input()

    def wait() -> None:
        while os.read(lifeline, 1):
            pass
        callback()

    threading.Thread(target=wait, name="lifeline", daemon=True).start()


@cache
def take_input() -> int:
    """Moves standard input to a descriptor that no child inherits, and leaves the null device in its place.

    On Windows, a child hangs at its start if it inherits a pipe from which a thread is reading.
    So call this before the first child is started.
    """
    taken = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if sys.platform == "win32":
        import ctypes
        import msvcrt
        from subprocess import STD_INPUT_HANDLE

        # Children get this handle, and the C runtime moves it along only in a console program.
        ctypes.windll.kernel32.SetStdHandle(STD_INPUT_HANDLE, ctypes.c_void_p(msvcrt.get_osfhandle(0)))
    return taken
