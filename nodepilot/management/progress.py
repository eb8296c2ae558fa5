"""A run's progress in a terminal."""

import re
from collections.abc import Callable
from datetime import timedelta

from executions.masking.sealing import with_revealed
from executions.models import Execution, Step
from executions.states import LIVE, Status
from nodepilot.core.fields import storable
from workflows.definition.values import indented, parse

_MOST_LINES = 5
_CONTROL_CODE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Progress:
    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._reported: dict[int, tuple[str, str]] = {}

    def report(self, execution: Execution) -> None:
        """Print each step that has ended, or has a new reason to wait."""
        steps = Step.objects.filter(execution=execution).exclude(status=Status.PENDING)
        states = steps.values_list("position", "status", "reason")
        changed = [position for position, *state in states if self._reported.get(position) != tuple(state)]
        for step in steps.filter(position__in=changed):
            self._reported[step.position] = step.status, step.reason
            took = f" ({_seconds(step.duration)})" if step.duration and step.status not in LIVE else ""
            self._print(f"{step.status:<10}{step.name}{took}")
            # These outputs only repeat the run's inputs and other steps' params.
            quiet = step.type == "junction" or step.type.endswith("Trigger")
            lines = "\n".join(
                filter(None, (step.reason, step.error, "" if quiet else step.output))
            ).splitlines()
            for line in lines[:_MOST_LINES]:
                self._print(f"{'':<12}{line}")
            if len(lines) > _MOST_LINES:
                self._print(f"{'':<12}… {len(lines) - _MOST_LINES} more line(s); --json shows them")

    def conclude(self, execution: Execution) -> None:
        self.report(execution)
        took = f" in {_seconds(execution.duration)}" if execution.duration else ""
        self._print(f"\nRun {execution.status}{took}; outcome: {execution.outcome}.")
        if execution.error_message:
            self._print(execution.error_message)
        if execution.return_json:
            returned = with_revealed(execution.return_json, execution.sealed_return)
            self._print(f"Return data: {indented(parse(returned))}")

    def _print(self, text: str) -> None:
        # A step's output must not steer the terminal.
        self._write(_CONTROL_CODE.sub("", storable(text)))


def _seconds(duration: timedelta) -> str:
    return f"{duration.total_seconds():.2f} s"
