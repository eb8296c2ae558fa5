"""What WinRM's sockets and those of other outbound calls have in common."""

import selectors
import ssl


def is_ready(descriptor: int, events: int, seconds: float) -> bool:
    # select() fails on descriptors over 1023, and epoll would take one more of them.
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(descriptor, events)
        return bool(selector.select(seconds))


def describe(error: BaseException) -> str:
    """A network error in a few words, without its numbers."""
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        return str(reason).replace("_", " ").lower()
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
