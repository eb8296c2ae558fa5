import socket
import threading
from contextlib import ExitStack

import pytest

from nodepilot.server.connections import Limits
from nodepilot.server.front import Front
from nodepilot.server.webserver import WebServer
from tests.support.engine import wait_until


class Served:
    """The web server on a thread, around any WSGI application."""

    def __init__(self, application, stack, connections=200, most_waiting=100):
        self.front, self._stack = Front(application, most_waiting), stack
        listener = socket.create_server(("127.0.0.1", 0))
        self.server = WebServer(listener, self.front, Limits(connections, client_seconds=600))
        self.connections = self.server.server_state.connections
        self.address = listener.getsockname()
        thread = threading.Thread(target=self.server.run, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self.server.stop)
        wait_until(lambda: self.server.started)

    def connect(self, data=b""):
        client = self._stack.enter_context(socket.create_connection(self.address, timeout=60))
        client.sendall(data)
        return client


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda application, **limits: Served(application, stack, **limits)
