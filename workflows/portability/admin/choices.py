"""The rows of a report's dependencies, each with what can be chosen for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from django.http import HttpRequest

from nodepilot.core.admin.display import Tone, badge
from workflows.portability.record import REMOVE, State
from workflows.portability.reporting import Report, ShownDependency
from workflows.portability.resources import Resource

# Django takes 1,000 fields in a form, and a browser slows down at some ten thousand options.
_MOST_MENUS = 500
_MOST_OPTIONS = 30_000
_BADGES: dict[State, tuple[str, Tone]] = {
    State.MATCHED: ("Matched", "good"),
    State.COPIED: ("Imported with it", "good"),
    State.CHOSEN: ("Chosen", "good"),
    State.REMOVED: ("Removed", "off"),
    State.EDITED: ("Edited", "note"),
    State.MISSING: ("Missing", "bad"),
    State.AMBIGUOUS: ("Ambiguous", "bad"),
}
# The API and the commands keep the wording on the left.
_IN_PLAIN_WORDS = {
    "dependency metadata is absent or duplicated": "the file does not say what this id stands for",
    "dependency metadata is absent or duplicated; it was unresolved when exported": (
        "it was missing already when the file was exported"
    ),
    "explicit target is unavailable or inaccessible": "the one that was chosen is gone, or not yours to use",
}


@dataclass(frozen=True)
class DependencyRow:
    shown: ShownDependency
    choice: str
    others: list[Resource] | None
    """What can be chosen besides the candidates. None if this row has no menu."""

    @property
    def badge(self) -> str:
        return badge(*_BADGES[self.shown.state])

    @property
    def reason(self) -> str:
        return _IN_PLAIN_WORDS.get(self.shown.reason, self.shown.reason)

    @property
    def is_removal_chosen(self) -> bool:
        return self.choice == REMOVE


def posted_choices(request: HttpRequest) -> dict[int, str]:
    numbered = ((re.fullmatch(r"dependency-([0-9]{1,9})", key), request.POST[key]) for key in request.POST)
    return {int(match[1]): str(value) for match, value in numbered if match and value}


def dependency_rows(report: Report, choices: Mapping[int, str]) -> list[DependencyRow]:
    """The open ones first. If the page has no room for every menu, they get theirs first too."""
    is_preview = report.stored is None
    rows, options_left = list[DependencyRow](), _MOST_OPTIONS
    for shown in sorted(report.dependencies, key=lambda each: (not each.is_open, each.state is State.COPIED)):
        is_settled = shown.state is State.COPIED or (
            shown.state in (State.EDITED, State.REMOVED) and not is_preview
        )
        others = None
        if not is_settled and len(rows) < _MOST_MENUS and options_left > 0:
            available = report.inventory[shown.dependency.wanted.kind].available.values()
            others = [each for each in available if each not in shown.candidates]
            options_left -= len(available)
        rows.append(DependencyRow(shown, choices.get(shown.dependency.number, ""), others))
    return rows
