"""Runs the checks, and says how each went."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from executions.activities.contract import StepError
from executions.connectors.transport import TransportError
from nodepilot.operations.machine_check.checks import Check
from nodepilot.operations.machine_check.steps import CheckFailed, CheckSkipped, Steps
from workflows.definition.problems import shorten
from workflows.models import Credential

PASSED, FAILED, SKIPPED = "passed", "FAILED", "skipped"
LOGON = "the account logs on and starts PowerShell"
_MOST_REASON_CHARACTERS = 1000


class Report:
    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self.counts: Counter[str] = Counter()

    def fact(self, name: str, value: str) -> None:
        self._write(f"{name:<12}{value}")

    def add(self, verdict: str, title: str, reason: str = "") -> None:
        self.counts[verdict] += 1
        self.fact(verdict, title)
        if reason:
            self.fact("", shorten(" ".join(reason.split()), _MOST_REASON_CHARACTERS))

    def attempt(self, title: str, work: Callable[[], object]) -> None:
        try:
            work()
        except CheckSkipped as reason:
            self.add(SKIPPED, title, str(reason))
        except (CheckFailed, StepError, TransportError) as error:
            self.add(FAILED, title, str(error))
        except Exception as error:  # An answer of an unforeseen shape is a finding too.
            self.add(FAILED, title, repr(error))
        else:
            self.add(PASSED, title)

    def conclude(self) -> None:
        counts = (f"{self.counts[verdict]} {verdict.lower()}" for verdict in (PASSED, FAILED, SKIPPED))
        self.fact("Result", ", ".join(counts))


def run_checks(steps: Steps, checks: Sequence[Check], report: Report) -> None:
    def name_versions() -> None:
        report.fact("System", f"{steps.facts['system']}, culture {steps.facts['culture'] or 'invariant'}")
        report.fact("PowerShell", steps.facts["powershell"])

    def remove_folder() -> None:
        try:
            steps.remove_folder()
        except CheckFailed as error:
            raise CheckFailed(f"Delete {steps.made_folder} by hand. {error}") from None

    try:
        report.attempt("the machine names its versions", name_versions)
        for check in checks:
            if steps.interrupted.is_set():
                report.add(SKIPPED, title_of(check), "It was interrupted.")
            elif Credential.objects.exclude(held_at=None).exists():
                report.add(SKIPPED, title_of(check), "A logon was denied, so no other is tried.")
            else:
                report.attempt(title_of(check), partial(check, steps))
    finally:
        if steps.made_folder:
            report.attempt("the temporary folder is removed", remove_folder)


def title_of(check: Check) -> str:
    return check.__name__.replace("_", " ")
