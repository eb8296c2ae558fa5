import json
import os
import sys
from getpass import getpass
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.management.base import INVALID_INPUT, NodePilotCommand
from nodepilot.server import preparing
from workflows.models import Folder
from workflows.models.folder import FolderTree
from workflows.portability.admin.reports import report_url
from workflows.portability.bundle import Bundle
from workflows.portability.formats import read_path
from workflows.portability.importing import ImportResult, import_bundle
from workflows.portability.reporting import Report

_PASSWORD, _TOKEN = "NODEPILOT_SOURCE_PASSWORD", "NODEPILOT_SOURCE_TOKEN"


class Command(NodePilotCommand):
    help = "Import a workflow file, a SCOrch export or a running instance's workflows. They arrive disabled."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, nargs="?")
        parser.add_argument("--dry-run", action="store_true", help="Report what would happen; store nothing.")
        parser.add_argument("--json", action="store_true", help="Print the API's response.")
        parser.add_argument("--folder", metavar="PATH", help="Such as /Team/Nightly. Default: the root.")
        remote = parser.add_argument_group("from a running instance")
        remote.add_argument("--from", dest="url", metavar="URL", help="Its address.")
        remote.add_argument("--user", help=f"Asks for the password, or reads {_PASSWORD}. Else set {_TOKEN}.")
        remote.add_argument(
            "--workflow", action="append", default=[], metavar="NAME", help="May be repeated. Default: all."
        )
        remote.add_argument("--with-called", action="store_true", help="Also the workflows that they call.")

    def handle(self, *args: Any, **options: Any) -> None:
        bundle = self._bundle(options)
        preparing.migrate()
        result = import_bundle(None, bundle, folder=_folder(options["folder"]), dry_run=options["dry_run"])
        if options["json"]:
            self.stdout.write(json.dumps(result.as_json(), indent=2))
        else:
            self._describe(result)
        for error in result.errors:
            self.stderr.write(storable(f"error: {error}"))
        if result.skipped:
            sys.exit(INVALID_INPUT)

    def _bundle(self, options: dict[str, Any]) -> Bundle:
        if bool(options["file"]) == bool(options["url"]):
            raise Refusal("Give either a FILE or --from URL.")
        if path := options["file"]:
            if options["user"] or options["workflow"] or options["with_called"]:
                raise Refusal("--user, --workflow and --with-called go with --from.")
            return read_path(path)
        # Only this branch needs an HTTP client.
        from workflows.portability.pulling import pull
        from workflows.portability.source import Source

        source, user = Source(options["url"]), options["user"]
        if source.is_exposed:
            self.stderr.write(
                "warning: Without https, the sign-in and the workflows' secrets travel unencrypted."
            )
        with source.signed_in(
            **({"username": user, "password": _password(user)} if user else {"token": _token()})
        ):
            return pull(source, options["workflow"], with_called=options["with_called"])

    def _describe(self, result: ImportResult) -> None:
        report = result.report
        lines = _overview(report) if any(item.is_translated for item in result.items) else []
        lines += [
            f"Imported '{each.workflow.name}' ({each.workflow.pk})"
            if report.stored
            else f"Would import '{each.workflow.name}'"
            for each in result.imported
        ]
        lines += [f"waiting: {each.workflow}: {why}" for each in report.waiting for why in each.waits_for]
        for shown in report.dependencies:
            target = f" -> {shown.target}" if shown.target else ""
            candidates = f"; candidates: {', '.join(map(str, shown.candidates))}" if shown.candidates else ""
            lines.append(
                f"{shown.state}: {shown.dependency.noun} {shown.dependency.wanted}{target}{candidates}"
            )
        lines += [f"global {each.name}: {each.state.in_words}" for each in report.record.globals]
        lines += [f"warning: {warning}" for warning in (*report.notes, *result.as_json()["warnings"])]
        if report.stored:
            lines.append(f"The report is at {report_url(report.stored)}")
        for line in lines:
            self.stdout.write(storable(line))


def _overview(report: Report) -> list[str]:
    summary = report.summary
    lines = [
        "Ready: {ready}. Waiting: {waiting}. Need work: {blocked}. Skipped: {skipped}.".format(**summary)
    ]
    lines += [f"needs work: {each.entry.name} ({len(each.blockers)} to settle)" for each in report.need_work]
    return lines + [
        f"missing activity: {each.name} (in {each.workflows} workflow(s); {each.callers} more call those)"
        for each in report.missing_types
    ]


def _folder(path: str | None) -> Folder | None:
    if path is None:
        return None
    tree = FolderTree()
    for pk, folder in tree.folders.items():
        if tree.path(pk) == "/" + path.strip("/"):
            return folder
    raise Refusal(f"There is no folder '{path}'.")


def _password(user: str) -> str:
    """Never an argument, since other users of this host could read that."""
    if password := os.environ.get(_PASSWORD):
        return password
    if not sys.stdin.isatty():
        raise Refusal(f"Set {_PASSWORD}, since there is no terminal to ask for the password.")
    return getpass(f"Password of {user} on the other instance: ")


def _token() -> str:
    if token := os.environ.get(_TOKEN, "").strip():
        return token
    raise Refusal(f"Give --user, or set {_TOKEN}.")
