import logging
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.policy import is_this_server
from executions.connectors.powershell.pool import close_pool
from executions.models import Execution
from executions.states import Status
from nodepilot.core.errors import Refusal
from nodepilot.management.base import NodePilotCommand, in_ascii
from nodepilot.management.progress import Progress
from nodepilot.server import preparing
from nodepilot.server.process import on_signals
from workflows.models.connection import Connection
from workflows.portability.loading import load_for_running
from workflows.resources.connections.verbs import save_connection

_PROVIDERS = {"postgresql": "postgres", "postgres": "postgres", "sqlserver": "sqlserver"}


class Command(NodePilotCommand):
    help = "Run a workflow from files, in a throwaway store."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "files", metavar="FILE", nargs="+", type=Path, help="It and the workflows it calls."
        )
        parser.add_argument("--workflow", metavar="NAME", help="Default: the first one in the last file.")
        parser.add_argument(
            "-p",
            "--parameter",
            metavar="KEY=VALUE",
            action="append",
            default=[],
            help="An input; may be repeated.",
        )
        parser.add_argument(
            "--connection",
            metavar="NAME=URL",
            action="append",
            default=[],
            help="A database for connectionRef, such as postgresql://user@host/name; may be repeated.",
        )
        parser.add_argument("--json", action="store_true", help="Print only the run and its steps, as JSON.")

    def handle(self, *args: Any, **options: Any) -> None:
        parameters = _read_parameters(options["parameter"])
        preparing.migrate_throwaway_store("run")
        # Steps are reported below.
        for name in ("executions.steps", "executions.runs"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        # Whoever types the command can reach this host anyway.
        settings.NODEPILOT_HTTP_ALLOW = ["127.0.0.0/8", "::1"]
        for written in options["connection"]:
            save_connection(None, *read_named_url(written))
        workflow, warnings = load_for_running(options["files"], options["workflow"])
        for warning in warnings:
            self.stderr.write(f"warning: {warning}", style_func=self.style.WARNING)
        progress = None if options["json"] else Progress(self.stdout.write)
        execution = verbs.start(None, workflow, parameters, is_text=True)
        _drive_to_the_end(execution, progress)
        execution.refresh_from_db()
        if progress:
            progress.conclude(execution)
        else:
            from executions.api.representations import execution_with_steps

            self.stdout.write(in_ascii(execution_with_steps(execution.pk)))
        if execution.status != Status.SUCCEEDED:
            sys.exit(1)


def _read_parameters(pairs: list[str]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise Refusal(f"A parameter must look like KEY=VALUE, but one is '{pair}'.")
        if name in parameters:
            raise Refusal(f"The parameter '{name}' is given twice.")
        parameters[name] = value
    return parameters


def _drive_to_the_end(execution: Execution, progress: Progress | None) -> None:
    """Children that were started without waiting are waited for too, since nobody else would run them."""
    interrupted = threading.Event()
    on_signals(interrupted.set)
    live = Execution.objects.live()
    pause = 0.01
    try:
        with driving() as driver:
            while live.exists():
                if not driver.is_alive():
                    raise CommandError("The engine stopped unexpectedly.")
                if interrupted.is_set():
                    for run in live.filter(stopping_as=""):
                        verbs.cancel(None, run)
                if progress:
                    progress.report(execution)
                time.sleep(pause)
                pause = min(2 * pause, 0.05)
    finally:
        close_pool()


def read_named_url(written: str) -> tuple[Connection, str | None]:
    """NAME=URL as an unsaved connection and its password. Errors never quote the URL."""
    name, _, url = written.partition("=")
    if path := url.startswith("sqlite:///") and url.removeprefix("sqlite:///"):
        return Connection(name=name, provider="sqlite", database=os.path.abspath(path)), None
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        usual_tls = "disable" if is_this_server(host) else "verify-full"
        connection = Connection(
            name=name,
            provider=_PROVIDERS[parts.scheme],
            host=host,
            port=parts.port,
            database=unquote(parts.path.removeprefix("/")),
            username=unquote(parts.username or ""),
            tls=parse_qs(parts.query).get("sslmode", [usual_tls])[0],
        )
    except (KeyError, ValueError):
        raise Refusal(
            "A connection must look like NAME=postgresql://user@host/name, NAME=sqlserver://user@host/name "
            "or NAME=sqlite:///file."
        ) from None
    if parse_qs(parts.query).keys() - {"sslmode"}:
        raise Refusal("A connection's URL takes no other option than sslmode.")
    return connection, unquote(parts.password or "") or None
