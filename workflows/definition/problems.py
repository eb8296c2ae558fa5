"""What can be wrong with a definition, and where."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    BROKEN = "broken"  # refuses the save
    ERROR = "error"  # can be saved, blocks publishing
    WARNING = "warning"


@dataclass(frozen=True)
class Problem:
    level: Level
    code: str
    message: str
    node: str | None = None
    edge: str | None = None
    field: str | None = None

    def __str__(self) -> str:
        place = [
            f"{kind} '{shorten(name)}'" for kind, name in (("node", self.node), ("edge", self.edge)) if name
        ]
        if self.field:
            place.append(shorten(self.field))
        return f"{', '.join(place)}: {self.message}" if place else self.message


class BrokenDefinition(ValueError):
    """The text or structure cannot be read as a workflow."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


def summarize(problems: Sequence[Problem], most: int = 5) -> str:
    more = f" (and {len(problems) - most} more)" if len(problems) > most else ""
    return "; ".join(map(str, problems[:most])) + more


def shorten(text: object, most: int = 100) -> str:
    """Users' text, cut to a length that suits a message."""
    text = str(text)
    return text if len(text) <= most else text[:most] + "…"
