"""An imported step may wait for a global to get its value. The definition cannot know when it has."""

from workflows.definition.findings import NEEDS_GLOBAL
from workflows.definition.validation import Report
from workflows.resources.globals.values import current_globals


def filled_globals() -> set[str]:
    """The names of those that are not empty, in lower case."""
    return {name.lower() for name, value in current_globals().values.items() if value}


def without_filled(report: Report, filled: set[str] | None = None) -> Report:
    awaited = {each for each in report.problems if each.code == NEEDS_GLOBAL}
    if not awaited:
        return report
    filled = filled_globals() if filled is None else filled
    settled = {each for each in awaited if (each.field or "").rpartition(".")[2].lower() in filled}
    return Report([each for each in report.problems if each not in settled])
