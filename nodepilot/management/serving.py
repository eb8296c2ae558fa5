"""The commands `serve`, `web` and `worker` differ only in which halves they supervise."""

import ipaddress
import os
import socket
from typing import Any

import psutil
from django.conf import settings
from django.core.management.base import CommandParser

from executions.connectors.powershell.locate import find_pwsh
from nodepilot.core.errors import Refusal
from nodepilot.management.base import NodePilotCommand
from nodepilot.operations.keys import require_fitting_key
from nodepilot.server import preparing
from nodepilot.server.supervising import Plan, become_supervisor


class ServingCommand(NodePilotCommand):
    runs_web = True
    runs_worker = True

    def add_arguments(self, parser: CommandParser) -> None:
        if self.runs_web:
            parser.add_argument("--host", default="127.0.0.1", help="The address to listen on (127.0.0.1).")
            parser.add_argument("--port", type=int, default=8000, help="The port (8000); 0 picks a free one.")
        if not self.runs_worker:
            parser.add_argument(
                "--key-is-lost", action="store_true", help="Start with a key that does not fit."
            )
        if self.runs_worker:
            parser.add_argument("--cluster", help="The django-q2 cluster to join (default).")

    def handle(self, *args: Any, **options: Any) -> None:
        plan = Plan(self.runs_worker, options.get("cluster"))
        if self.runs_web:
            host, port = _claim_address(options["host"], options["port"])
            plan = plan._replace(host=host, port=port, url=_publish_address(host, port))
        preparing.migrate()
        if not options.get("key_is_lost"):
            require_fitting_key()
        self._say(f"Data folder: {settings.NODEPILOT_HOME}")
        if self.runs_web and (password := preparing.set_up_new_installation()):
            self._say(f"First sign-in, shown only once: user admin, password {password}")
        if self.runs_worker and os.name != "nt" and not find_pwsh():
            self._say(
                "PowerShell was not found, so script steps will fail. Install it, or set NODEPILOT_PWSH."
            )
        become_supervisor(plan)

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()


def _claim_address(host: str, port: int) -> tuple[str, int]:
    """The web server would silently share a port with another instance of itself."""
    if not 0 <= port <= 65535:
        raise Refusal(f"--port must be from 0 to 65535, not {port}.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.create_server((str(address[0]), port), family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Refusal(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None


def _publish_address(host: str, port: int) -> str:
    """Tell the child processes under which names the server is reached, unless the operator has."""
    address = ipaddress.ip_address(host)
    names = [host]
    if not address.is_loopback:
        own = [entry for entries in psutil.net_if_addrs().values() for entry in entries]
        names += [socket.gethostname(), socket.getfqdn()]
        names += [entry.address for entry in own if entry.family in (socket.AF_INET, socket.AF_INET6)]
    names = [f"[{name}]" if ":" in name else name for name in names]
    os.environ.setdefault("NODEPILOT_ALLOWED_HOSTS", ",".join(names))
    url = f"http://{socket.gethostname() if address.is_unspecified else names[0]}:{port}"
    return os.environ.setdefault("NODEPILOT_URL", url).rstrip("/")
