import re
import time
from contextlib import ExitStack

import pytest

from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import StopToken
from executions.connectors.transport import Account, Endpoint
from executions.connectors.winrm.session import WinRmSession
from tests.support.wsman import WsManServer
from workflows.definition.templates import Placeholder


class Client:
    """Uses one server as the product would. `reply` and `sends` are there after an error too."""

    def __init__(self, server):
        self.server = server
        self.stop = StopToken()
        self.reply = None
        self.sends = 0

    def endpoint(self, **fields):
        server = self.server
        usual = {"hostname": server.hosts[0], "port": server.port, "use_tls": server.tls}
        return Endpoint(**usual | {"ca_pem": server.ca_pem} | fields)

    def session(self, username=None, password=None, **endpoint):
        server = self.server
        account = Account(username or f"{server.domain}\\{server.username}", password or server.password)
        return WinRmSession(self.endpoint(**endpoint), account, self.stop)

    def run(self, script, values=None, *, limit=2**24, before_send=None, session=None):
        """`{{name}}` in the script stands for `values[name]`."""
        matches = re.finditer(r"\{\{(\w+)\}\}", script)
        request = Request(script, limit, [Placeholder(*match.span(), values[match[1]]) for match in matches])
        self.reply = Reply(limit)
        with ExitStack() as stack:
            session = session or stack.enter_context(self.session())
            session.log_on()
            session.run(PowerShellCommand(request, self.reply), before_send or self._count_send)
        return self.reply

    def once_it_says(self, text, action):
        """Call `action` when the next request for output arrives after the script has written `text`."""
        pending = [action]

        def watch(perform):
            if pending and text in self.reply.output:
                pending.pop()()
            return perform()

        self.server.intercept("Receive", watch, times=float("inf"))

    def leftovers(self):
        """The open shells, and the names of the processes that do not go away."""
        deadline = time.monotonic() + 5
        while (processes := self.server.live_processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.server.open_shells, [process.name() for process in processes]

    def _count_send(self):
        self.sends += 1


@pytest.fixture
def serve():
    """Starts a server with the given options, and returns its Client."""
    with ExitStack() as stack:
        yield lambda **options: Client(stack.enter_context(WsManServer(**options)))


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture
def server(client):
    return client.server
