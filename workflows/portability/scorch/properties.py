"""An activity's properties, with a record of those that its translation has used."""

from collections.abc import Callable
from dataclasses import dataclass, field

from workflows.definition.values import Json
from workflows.portability.scorch.contents import Contents
from workflows.portability.scorch.elements import Element
from workflows.portability.scorch.markers import without_ciphertext
from workflows.portability.scorch.steps import Field, Fields, Step
from workflows.portability.scorch.texts import Texts

# Every activity has these. They are bookkeeping, or are read for all types alike.
_BOOKKEEPING = frozenset(
    """UniqueID ParentID Name Description PositionX PositionY ObjectType ObjectTypeName Enabled Flags Deleted
    HasExtenders CreationTime CreatedBy LastModified LastModifiedBy Cost Savings Number AlternateDisplayData
    ASC_UseServiceSecurity ASC_ThisAccount ASC_Password ExecutionData""".split()  # noqa: SIM905
)
_COMMON = frozenset(
    """SubType ASC_Username ASW_ObjectTimeout Flatten FlatUseLineBreak FlatUseCSV FlatUseCustomSep
    FlatCustomSep ObjectLooping""".split()  # noqa: SIM905
)


@dataclass
class Properties:
    step: Step
    texts: Texts
    used: set[str] = field(default_factory=set)

    def use(self, *tags: str) -> Element:
        self.used.update(tags)
        return self.step.element

    def text(self, tag: str) -> str:
        return self.use(tag).text(tag)

    def flag(self, tag: str, default: bool = False) -> bool:
        return self.use(tag).flag(tag, default)

    def number(self, tag: str) -> int | None:
        return self.use(tag).number(tag)

    def entries(self, tag: str) -> list[Element]:
        return self.use(tag).all(f"{tag}/Entry")

    def template(self, tag: str, *, raw: bool = False) -> str:
        return self.texts.template(self.use(tag).raw(tag), raw=raw)

    def run_on(self, tag: str = "") -> None:
        """No computer means the server."""
        computer = self.template(tag).strip().removeprefix("\\\\") if tag else ""
        self.step.target = "localhost" if computer.lower() in ("", ".", "localhost") else computer

    def unused(self) -> dict[str, Json]:
        """Without those that are switched off."""
        rest = {tag: value for tag, value in original(self.step).items() if tag not in self.used | _COMMON}
        return {
            tag: value for tag, value in rest.items() if str(value).strip().lower() not in ("", "0", "false")
        }


@dataclass(frozen=True)
class Kind:
    """How one type of activity is translated. Both functions may raise Unreadable."""

    type: str
    config: Callable[[Properties], dict[str, Json]]
    fields: Callable[[Element, Contents], Fields] = lambda *_: lambda name: None


def publishing(params: dict[str, str | Field]) -> Callable[[Element, Contents], Fields]:
    fields = {name.lower(): Field(to) if isinstance(to, str) else to for name, to in params.items()}
    return lambda *_: lambda name: fields.get(name.lower())


def original(step: Step) -> dict[str, Json]:
    """Ciphertext is of no use here, and SCOrch's own key may be known."""

    def cleaned(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: cleaned(item) for key, item in value.items()}
        return list(map(cleaned, value)) if isinstance(value, list) else without_ciphertext(value)

    given = step.element.as_json() or {}
    return {tag: cleaned(value) for tag, value in given.items() if tag not in _BOOKKEEPING}
