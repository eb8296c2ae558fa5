"""The web server's process. The supervisor starts it with a host and a port."""

import logging
import os
import socket
import sys
import time
from functools import partial
from typing import Any, cast

import uvicorn

from nodepilot.server.connections import Connection, Limits, drop_overdue
from nodepilot.server.front import Front
from nodepilot.server.process import on_end_of_input

_WANTED_FILES = 10_240 if sys.platform == "darwin" else 16_384


class WebServer(uvicorn.Server):
    def __init__(self, front: Front, limits: Limits) -> None:
        config = uvicorn.Config(
            front,
            interface="asgi3",
            # On Windows this is the proactor, which has no limit of 512 sockets.
            loop="asyncio",
            http=cast(Any, partial(Connection, limits)),
            ws="none",
            lifespan="off",
            workers=1,
            backlog=limits.connections // 2,
            log_config=None,
            access_log=False,
            # Django reads them, as far as the settings trust them.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=round(limits.client_seconds),
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            drop_overdue(self.server_state.connections, time.monotonic())
        return await super().on_tick(counter)

    def stop(self) -> None:
        self.should_exit = True


def _allow_open_files() -> int:
    """How many there may be. The usual limit of 1,024 is one that a process may raise."""
    if sys.platform == "win32":
        return _WANTED_FILES
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    files = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files


def main(host: str, port: int) -> None:
    from nodepilot.server.wsgi import application

    # Each connection may have a file open, and up to three backlogs are accepted before any is counted.
    limits = Limits(connections=_allow_open_files() // 4)
    # The other connections leave room for the probes.
    server = WebServer(Front(application, most_waiting=limits.connections * 3 // 4), limits)
    on_end_of_input(server.stop)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server.run([socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")])
    logging.shutdown()
    # Python would wait for the threads that a hanging database holds.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
