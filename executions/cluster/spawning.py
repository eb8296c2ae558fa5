"""Where a spawned process of a cluster begins. It starts from nothing, so Django is not set up yet."""

import pkgutil
import signal

from nodepilot.core.booting import set_up_django


def enter(function: str, *arguments: object) -> None:
    # A console sends these to all of its processes. The main one knows the order in which they must go.
    for name in ("SIGINT", "SIGBREAK"):
        if number := getattr(signal, name, None):
            signal.signal(number, signal.SIG_IGN)
    set_up_django()
    pkgutil.resolve_name(function)(*arguments)
