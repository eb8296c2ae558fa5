"""The parent of an MCP server on Linux and macOS: `mcp_guard.py WORKER_PID MOST_BYTES PROGRAM ARGUMENT...`.

It leads a process group, and kills that when the server exits or the worker dies. The SDK alone would
leave the children of a server that exits politely, and can do nothing for a worker that was killed. It also
reads a line of any length, so the server's output passes through here, and is counted.
"""

import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main(worker: int, most_bytes: int, command: list[str]) -> None:
    # The SDK's SIGTERM reaches the server too. We stay, to clean up after it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # Until the SDK has sent something, a cancel makes asyncio kill us alone, and the server would stay.
    select.select([sys.stdin], [], [])
    try:
        server = subprocess.Popen(command, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(str(error))
    assert server.stdout
    relay = threading.Thread(target=_relay, args=(server.stdout.fileno(), most_bytes), daemon=True)
    relay.start()
    while server.returncode is None and os.getppid() == worker:
        with suppress(subprocess.TimeoutExpired):
            server.wait(0.5)
    relay.join(0.5)  # Not for long, since a child that stays may hold the pipe open.
    _end_group()


def _relay(output: int, most_bytes: int) -> None:
    size = 0
    while piece := os.read(output, 65_536):
        if (size := size + len(piece)) > most_bytes:
            print(f"It sent more than the limit of {most_bytes / 2**20:g} MiB.", file=sys.stderr, flush=True)
            _end_group()
        with suppress(BrokenPipeError):
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()


def _end_group() -> None:
    # By number: if we were ever started in someone else's group, this fails rather than kill theirs.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
