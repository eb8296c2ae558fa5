import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from executions.rehearsals.api import RehearsalsSerializer
from executions.rehearsals.rehearsing import rehearse
from executions.rehearsals.report import Report
from executions.rehearsals.scenario import MOST_BYTES, Scenario, read_scenarios
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.management.base import NodePilotCommand, in_ascii
from nodepilot.server import preparing
from workflows.definition.business_days import is_region
from workflows.definition.graph import Graph
from workflows.definition.problems import summarize
from workflows.definition.structure import read_graph
from workflows.definition.validation import validate
from workflows.models.calendar import Calendar
from workflows.portability.bundle import read_file

# What an export leaves out is never needed, since no step reaches outside.
_HARMLESS = ("masked-value", "unresolved_workflow_dependency")


class Command(NodePilotCommand):
    help = "Rehearse a workflow from a file, with every outside step replaced."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument("--workflow", metavar="NAME", help="Default: the first one in the file.")
        parser.add_argument(
            "--scenarios", metavar="FILE", type=Path, action="append", default=[], help="May be repeated."
        )
        parser.add_argument(
            "--calendar",
            metavar="NAME=CODE",
            action="append",
            default=[],
            help="Stand in for a stored calendar with a region's holidays, such as Office=DE-BY.",
        )
        parser.add_argument("--no-automatic", action="store_true", help="Play only the given scenarios.")
        parser.add_argument("--junit", metavar="PATH", type=Path, help="Also write JUnit XML there.")
        parser.add_argument("--json", action="store_true", help="Print only the report, as JSON.")

    def handle(self, *args: Any, **options: Any) -> None:
        scenarios = [each for path in options["scenarios"] for each in _read(path)]
        if options["no_automatic"] and not scenarios:
            raise Refusal("With --no-automatic there is nothing to play unless --scenarios gives some.")
        name, graph = _read_workflow(options["file"], options["workflow"])
        preparing.migrate_throwaway_store("rehearse")
        for pair in options["calendar"]:
            _add_calendar(pair)
        report = rehearse(name, graph, scenarios, automatic=not options["no_automatic"])
        if options["json"]:
            self.stdout.write(in_ascii(RehearsalsSerializer(report).data))
        else:
            self._print(report)
        if path := options["junit"]:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(report.as_junit())
            except OSError as error:
                raise Refusal(f"{path}: cannot be written: {error.strerror}.") from None
        if report.failed:
            sys.exit(1)

    def _print(self, report: Report) -> None:
        for each in report.rehearsals:
            verdict = self.style.ERROR("FAILED") if each.faults else self.style.SUCCESS("ok    ")
            self.stdout.write(f"{verdict}  {storable(each.name)}")
            for line in each.lines():
                self.stdout.write(f"        {storable(line)}")
        if report.made_up:
            self.stdout.write(storable(f"Made up for the automatic scenarios: {', '.join(report.made_up)}"))
        self.stdout.write(f"{len(report.rehearsals) - report.failed} passed, {report.failed} failed.")


def _add_calendar(pair: str) -> None:
    name, _, code = pair.rpartition("=")
    country, _, subdivision = code.partition("-")
    if not (name and is_region(country, subdivision)):
        raise Refusal(f"A calendar must look like Office=AT or Office=DE-BY, but one is '{pair}'.")
    Calendar.objects.update_or_create(name=name, defaults={"country": country, "subdivision": subdivision})


def _read_workflow(path: Path, name: str | None) -> tuple[str, Graph]:
    items = read_file(path)
    item = next((each for each in items if not name or each.name.casefold() == name.casefold()), None)
    if item is None:
        raise Refusal(
            f"{path} has no workflow '{name}', only {', '.join(repr(each.name) for each in items)}."
        )
    definition = item.draft().definition
    if errors := [each for each in validate(definition).errors if each.code not in _HARMLESS]:
        raise Refusal(f"{path}: {item.place}: {summarize(errors)}")
    return item.name, read_graph(definition)


def _read(path: Path) -> list[Scenario]:
    try:
        with path.open("rb") as file:
            return read_scenarios(file.read(MOST_BYTES + 1))
    except OSError as error:
        raise Refusal(f"{path}: cannot be read: {error.strerror}.") from None
    except Refusal as error:
        raise Refusal(f"{path}: {error}") from None
