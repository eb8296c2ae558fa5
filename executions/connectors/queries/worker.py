"""The program of a pool process: it answers pickled calls on its standard streams, one at a time."""

import os
import pickle
import signal
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import BinaryIO

from executions.connectors.queries.errors import QueryError

MOST_MEMORY_GIB = 2


def main() -> None:
    # Private copies, so that nothing else reads from or prints into the conversation.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    # A service manager signals every process at once, but running steps get a grace period.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _limit_memory()
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, calls), daemon=True).start()
    while True:
        replies.write(_reply_to(calls.get()))
        replies.flush()


def _receive(requests: BinaryIO, calls: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent dies, however it dies, and this thread sees that in mid-call too."""
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        os._exit(0)


def _reply_to(call: bytes) -> bytes:
    try:
        return pickle.dumps(pickle.loads(call)())
    except QueryError as error:
        message = str(error)
    except MemoryError:
        message = f"The query needs more memory than its limit of {MOST_MEMORY_GIB} GiB."
    except RecursionError:
        message = "The query is nested too deeply."
    except Exception as error:
        traceback.print_tb(error.__traceback__)  # without the message, which may hold a secret
        message = f"The query failed unexpectedly: {type(error).__name__}: {error}"
    return pickle.dumps(QueryError(message))


def _limit_memory() -> None:
    if sys.platform == "linux":  # Windows has no such limit, and macOS does not enforce it.
        import resource

        limits = [limit for limit in resource.getrlimit(resource.RLIMIT_AS) if limit >= 0]
        most = min([MOST_MEMORY_GIB * 1024**3, *limits])
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


if __name__ == "__main__":
    main()
