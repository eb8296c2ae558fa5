"""The web server's process. The supervisor starts it with a host and a port."""

import asyncio
import errno
import logging
import os
import socket
import sys
import time
from contextlib import suppress
from functools import partial

import uvicorn

from nodepilot.server.connections import Connection, Limits, drop_overdue
from nodepilot.server.front import Front
from nodepilot.server.process import on_end_of_input, on_signals

_WANTED_FILES = 10_240 if sys.platform == "darwin" else 16_384
_ACCEPTED_AT_ONCE = 32
# After a stop, waiting requests may begin for so long, and all must end before the supervisor's kill.
_SECONDS_TO_BEGIN, _SECONDS_TO_END = 5, 8
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class WebServer(uvicorn.Server):
    def __init__(self, listener: socket.socket, front: Front, limits: Limits) -> None:
        config = uvicorn.Config(
            front,
            interface="asgi3",
            # On Windows this is the proactor, which has no limit of 512 sockets.
            loop="asyncio",
            http="httptools",
            ws="none",
            lifespan="off",
            workers=1,
            log_config=None,
            access_log=False,
            # Django reads them, as far as the settings trust them.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=round(limits.client_seconds),
            timeout_graceful_shutdown=_SECONDS_TO_END,
        )
        super().__init__(config)
        self._listener, self._front = listener, front
        self._connection = partial(
            Connection, limits, config=config, server_state=self.server_state, app_state={}
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets=[])
        self._listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        asyncio.get_running_loop().call_later(_SECONDS_TO_BEGIN, self._front.gateway.close)
        await super().shutdown([self._listener])

    async def _accept(self) -> None:
        """On Windows, asyncio's own server stops listening for good when a client resets as it connects."""
        loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as opening:
            while True:
                # Accepting does not yield while clients are waiting, and only open connections are counted.
                await asyncio.sleep(0)
                try:
                    for _ in range(_ACCEPTED_AT_ONCE):
                        client, _ = await loop.sock_accept(self._listener)
                        opening.create_task(self._open(client))
                except OSError as error:
                    await asyncio.sleep(0.1 if error.errno in _SHORTAGES else 0)

    async def _open(self, client: socket.socket) -> None:
        with suppress(OSError):
            # asyncio misses this for such a socket. Without it, each answer takes 40 ms more.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(self._connection, client)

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

    # Each connection may have a file open too, and the rest is for the application.
    limits = Limits(connections=_allow_open_files() // 4)
    # The other connections leave room for the probes.
    front = Front(application, most_waiting=limits.connections * 7 // 8)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=4096, dualstack_ipv6=host == "::")
    server = WebServer(listener, front, limits)
    on_end_of_input(server.stop)
    # uvicorn raises a signal again once it has stopped, which would end us before the log is written.
    on_signals(server.stop)
    server.run()
    logging.shutdown()
    # Python would wait for the threads that a hanging database holds.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
