import json
import platform
import subprocess
import sys
from importlib.metadata import version
from typing import Any, TypeVar

from django.core.management.base import CommandParser

from executions.remote.connection_test import try_connection
from executions.remote.guard import password_of
from nodepilot.core.errors import Refusal
from nodepilot.core.redaction import Redactor
from nodepilot.management.base import NodePilotCommand
from nodepilot.operations.machine_check import apart
from nodepilot.operations.machine_check.report import FAILED, LOGON, SKIPPED, Report
from nodepilot.server.process import on_signals
from workflows.models import Credential, Machine

Row = TypeVar("Row")

_CONNECTION = ("name", "hostname", "port", "use_tls", "check_certificate", "ca_certificate", "authentication")


class Command(NodePilotCommand):
    help = "Run harmless checks on a registered machine, and print a report."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("machine", metavar="NAME", help="The machine's name, host name or id.")
        parser.add_argument(
            "--credential", metavar="NAME", help="Its name or id. Default: the machine's own."
        )
        parser.add_argument(
            "--folder",
            metavar="PATH",
            default="",
            help="Where on the machine to make the temporary folder. Default: the account's TEMP.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        machine = _only(Machine.objects.called(options["machine"]), "machine", options["machine"])
        credential = _credential(options["credential"]) if options["credential"] else None
        report = Report(self.stdout.write)
        report.fact(
            "NodePilot", f"{version('nodepilot')}, Python {platform.python_version()}, {platform.platform()}"
        )
        report.fact("Libraries", ", ".join(f"{name} {version(name)}" for name in ("pywinrm", "pyspnego")))
        scheme = "HTTPS" if machine.use_tls else "HTTP"
        report.fact("Connection", f"{scheme} on port {machine.port}, authentication {machine.authentication}")
        # Through the installation's own lockout guard, so that a hold counts in both directions.
        logon = try_connection(None, machine, credential)
        if not logon.success:
            report.add(FAILED, LOGON, logon.error)
            report.add(SKIPPED, "all other checks", "They need the logon.")
            report.conclude()
            sys.exit(1)
        report.fact("Logon", logon.method)
        if code := self._check_apart(machine, logon.credential, options["folder"]):
            sys.exit(code)

    def _check_apart(self, machine: Machine, credential: Credential | None, folder: str) -> int:
        order: dict[str, Any] = {"machine": {name: getattr(machine, name) for name in _CONNECTION}}
        password = password_of(credential) if credential else ""
        if credential:
            order["credential"] = {"name": credential.name, "username": credential.account}
        redactor = Redactor([password] if password else [])
        command = [sys.executable, "-P", "-m", apart.__name__]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        ) as child:
            assert child.stdin
            assert child.stdout
            print(json.dumps(order | {"password": password, "folder": folder}), file=child.stdin, flush=True)
            # It then removes its folder before it ends.
            on_signals(child.stdin.close)
            for line in child.stdout:
                self.stdout.write(redactor.mask(line))
                self.stdout.flush()
            child.wait()
        return child.returncode


def _credential(text: str) -> Credential:
    return Credential.objects.with_id(text) or _only(
        list(Credential.objects.filter(name__iexact=text)), "credential", text
    )


def _only(found: list[Row], kind: str, text: str) -> Row:
    if not found:
        raise Refusal(f"There is no {kind} '{text}'. Add it under Resources in the admin.")
    if len(found) > 1:
        raise Refusal(f"Several {kind}s are called '{text}'. Give the id of one.")
    return found[0]
