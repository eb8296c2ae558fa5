"""A runbook's activities and links while they are being translated."""

from collections.abc import Callable
from dataclasses import dataclass, field

from workflows.definition.values import Json
from workflows.portability.scorch.elements import Element, plain_id


@dataclass(frozen=True)
class Field:
    """Where a published value is found here. Without a param it is the step's error."""

    param: str = ""
    is_certain: bool = True
    """It is there whenever the step has succeeded."""
    spellings: tuple[tuple[str, str], ...] = ()
    """Values that SCOrch writes differently: ours, then its own."""


Fields = Callable[[str], Field | None]
"""Finds what an activity publishes, by its name in SCOrch."""


@dataclass(eq=False)
class Step:
    id: str
    label: str
    kind: str = ""
    """The type in SCOrch. Empty for a step that the import adds."""
    element: Element = field(default_factory=lambda: Element("Object"))
    type: str = ""
    config: dict[str, Json] = field(default_factory=dict)
    target: str = ""
    disabled: bool = False
    fields: Fields = lambda name: None
    findings: list[dict[str, Json]] = field(default_factory=list)
    """They block publishing."""
    notes: list[str] = field(default_factory=list)
    """They are only shown in the report."""
    kept: dict[str, Json] = field(default_factory=dict)
    """Properties without a counterpart."""
    guard: Json = None
    """A condition that every edge out of it needs as well."""
    drawn_at: tuple[int, int] = (0, 0)
    """Its place in SCOrch's designer."""

    @property
    def is_trigger(self) -> bool:
        return self.type.endswith("Trigger")

    def find(self, code: str, message: str, subject: str = "") -> None:
        finding = {"code": code, "message": message} | ({"subject": subject} if subject else {})
        if finding not in self.findings:
            self.findings.append(finding)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)


@dataclass(frozen=True)
class Rule:
    """One row of a link's filter."""

    step_id: str
    field: str
    operator: str
    value: str
    kind: str = "trigger"

    @classmethod
    def read(cls, data: str, operator: str, value: str, kind: str = "") -> "Rule":
        step_id, _, name = data.partition(".")
        return cls(
            plain_id(step_id), name, operator.lower().replace(" ", ""), value, kind.lower() or "trigger"
        )

    @property
    def statuses(self) -> frozenset[str]:
        """Empty unless it tests how an activity ended."""
        is_status = not (self.field or self.operator)
        return frozenset(filter(None, self.value.strip().lower().split("#"))) if is_status else frozenset()


@dataclass(eq=False)
class Link:
    element: Element
    source: Step
    target: Step

    def __post_init__(self) -> None:
        entries = self.element.all("TRIGGERS/Entry")
        self.rules = [
            Rule.read(each.text("Data"), each.text("Condition"), each.raw("Value"), each.text("Type"))
            for each in entries
        ] or [Rule(self.source.element.guid("UniqueID"), "", "", "success")]
        self.needs_all = self.element.flag("And") and len(self.rules) > 1
        self.is_enabled = self.element.flag("Enabled", True)


@dataclass
class Edge:
    source: Step
    target: Step
    data: dict[str, Json]
    id: str = ""
