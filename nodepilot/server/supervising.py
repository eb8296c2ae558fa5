"""The supervisor's process, once the installation is prepared. It loads no app, and so stays small."""

import json
import logging
import os
import socket
import sys
from contextlib import suppress
from typing import NamedTuple

from django.apps import apps
from django.conf import settings
from django.db import connections
from django.utils.log import configure_logging

from nodepilot.core.booting import write_utf8
from nodepilot.server.supervisor import Cluster, Service, Supervisor


class Plan(NamedTuple):
    runs_worker: bool
    cluster: str | None
    host: str = ""
    """Empty if there is no web server."""
    port: int = 0
    url: str = ""


def become_supervisor(plan: Plan) -> None:
    """Replaces this program, and so frees what setting up and migrating took. The process id stays."""
    if sys.platform == "win32":
        # There, exec would hand the prompt back.
        _supervise(plan)
    else:
        connections.close_all()
        logging.shutdown()
        os.execv(sys.executable, [sys.executable, "-P", "-m", __name__, json.dumps(plan)])


def _supervise(plan: Plan) -> None:
    services: list[Service] = []
    if plan.host:
        services.append(Service("web server", ["nodepilot.server.webserver", plan.host, str(plan.port)]))
    if plan.runs_worker:
        services.append(Cluster(plan.cluster))
    supervisor = Supervisor(services)
    if plan.host:
        while not (supervisor.is_stopping or _is_listening(plan.host, plan.port)):
            supervisor.reconcile()
        print(f"NodePilot is running at {plan.url}/  (Ctrl-C stops it)", flush=True)
    supervisor.run()


def _is_listening(host: str, port: int) -> bool:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    with suppress(OSError), socket.create_connection((reachable, port), timeout=1):
        return True
    return False


if __name__ == "__main__":
    write_utf8()
    configure_logging(settings.LOGGING_CONFIG, settings.LOGGING)
    apps.populate([])
    _supervise(Plan(*json.loads(sys.argv[1])))
