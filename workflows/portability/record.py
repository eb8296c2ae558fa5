"""What an import decided, as it is stored in its report. How the workflows stand now is worked out anew."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache

from pydantic import TypeAdapter

from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.picks import KINDS_BY_ID
from workflows.portability.places import Place
from workflows.portability.resources import Resource

REMOVE = "remove"
"""In place of a target's id: take the skill out of every agent."""


class State(StrEnum):
    MATCHED = "matched"
    COPIED = "copied"
    CHOSEN = "chosen"
    REMOVED = "removed"
    MISSING = "missing"
    AMBIGUOUS = "ambiguous"
    EDITED = "edited"
    """Never stored: its placeholders were edited away outside the report."""


class GlobalState(StrEnum):
    NEW = "new"
    EMPTY = "empty"
    SECRET = "secret"
    SAME = "same"
    KEPT = "kept"
    DIFFERS = "differs"
    FORBIDDEN = "forbidden"
    TOO_LONG = "tooLong"
    CONTESTED = "contested"

    @property
    def is_new(self) -> bool:
        return self in (GlobalState.NEW, GlobalState.EMPTY, GlobalState.SECRET)

    @property
    def in_words(self) -> str:
        return _GLOBAL_STATES[self]


_GLOBAL_STATES = {
    GlobalState.NEW: "New.",
    GlobalState.EMPTY: "New, and empty as in the file.",
    GlobalState.SECRET: "New, as an empty secret. SCOrch had encrypted its value, so enter that again.",
    GlobalState.SAME: "Exists here with the same value.",
    GlobalState.KEPT: "Exists here and keeps its value. The file has none for it.",
    GlobalState.DIFFERS: "Exists here and keeps its value, which is secret or differs from the file's.",
    GlobalState.FORBIDDEN: "Not created: that takes the right to add global variables.",
    GlobalState.CONTESTED: "Not created: a published script has another value of this name.",
    GlobalState.TOO_LONG: "Not created: its value is too long.",
}


@dataclass
class GlobalEntry:
    name: str
    written: str
    state: GlobalState


@dataclass
class Use:
    entry: int
    """The workflow's position in `Record.entries`."""
    place: Place
    fingerprint: str
    bound_to: str
    """Differs between the uses of one dependency if a repair could not reach them all."""


@dataclass
class Dependency:
    number: int
    wanted: Resource
    state: State
    reason: str
    target: str = PLACEHOLDER
    uses: list[Use] = field(default_factory=list)

    @property
    def noun(self) -> str:
        return KINDS_BY_ID[self.wanted.kind].noun

    @property
    def is_removable(self) -> bool:
        return self.wanted.kind == "skill"


@dataclass
class Entry:
    """One workflow of the import. Its texts are masked."""

    place: str
    name: str
    workflow_id: str = ""
    is_renamed: bool = False
    skipped: str = ""
    dropped: list[str] = field(default_factory=list)
    """Settings that were left out."""
    warnings: list[str] = field(default_factory=list)
    """Those that only the import could know."""
    folder: str = ""
    """Its path, if the file chose it."""


@dataclass
class Record:
    entries: list[Entry] = field(default_factory=list)
    dependencies: list[Dependency] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    globals: list[GlobalEntry] = field(default_factory=list)

    def as_text(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    def from_text(text: str) -> "Record":
        return _adapter().validate_json(text)


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
