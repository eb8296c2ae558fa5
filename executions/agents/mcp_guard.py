"""The parent of an MCP server on Linux and macOS: `mcp_guard.py WORKER_PID PROGRAM ARGUMENT...`.

It leads a process group, and kills that when the server exits or the worker dies. The SDK alone would
leave the children of a server that exits politely, and can do nothing for a worker that was killed.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def main(worker: int, command: list[str]) -> None:
    # The SDK's SIGTERM reaches the server too. We stay, to clean up after it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(str(error))
    while server.returncode is None and os.getppid() == worker:
        with suppress(subprocess.TimeoutExpired):
            server.wait(0.5)
    # By number: if we were ever started in someone else's group, this fails rather than kill theirs.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
