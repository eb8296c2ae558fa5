"""The listener in a process of its own, so that it shares neither a GIL nor a CPU bill with its client."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.wsman.server import WsManServer


class ServerApart:
    domain = WsManServer.domain
    username = WsManServer.username

    def __init__(self, process):
        self._process = process
        self.port, self.password = json.loads(process.stdout.readline())

    def url(self, host):
        return f"http://{host}:{self.port}/wsman"

    def cpu_seconds(self):
        """Used so far by the listener, and by the commands that have ended."""
        print(file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def server_apart(hosts):
    """It ends, with all its commands, when its stdin closes. So even `kill -9` here leaves nothing behind."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__, *hosts],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[3],
        start_new_session=True,
    ) as process:
        yield ServerApart(process)


def _serve(hosts):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with WsManServer(hosts=hosts) as server:
        print(json.dumps([server.port, server.password]), flush=True)
        for _ in sys.stdin:
            used = os.times()
            print(
                json.dumps([used.user + used.system, used.children_user + used.children_system]), flush=True
            )


if __name__ == "__main__":
    _serve(sys.argv[1:])
