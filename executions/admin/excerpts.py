"""Long texts, cut in the database so that a page never loads more than it shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Expression, Model
from django.db.models.functions import Left

from nodepilot.core.fields import storable
from workflows.definition.values import indented, parse_or_missing

_MOST_ROWS = 200


def beginnings(fields: Iterable[str], most: int, **instead: Expression) -> dict[str, Left]:
    """The annotations that `Excerpt.of` reads. One more character tells whether there is more."""
    return {f"{field}_beginning": Left(instead.get(field, field), most + 1) for field in fields}


@dataclass(frozen=True)
class Excerpt:
    text: str
    is_cut: bool
    is_json: bool

    @classmethod
    def of(cls, row: Model, field: str, most: int) -> "Excerpt":
        text = getattr(row, f"{field}_beginning")
        return cls(text[:most], len(text) > most, field.endswith("_json"))

    def __bool__(self) -> bool:
        return self.text not in (("", "{}") if self.is_json else ("",))

    @cached_property
    def rows(self) -> list[tuple[str, str]]:
        """The names and values of a JSON object. Empty if it is better shown as plain text."""
        content = parse_or_missing(self.text) if self.is_json else None
        if not isinstance(content, dict) or len(content) > _MOST_ROWS:
            return []
        return [
            (storable(name), storable(value if isinstance(value, str) else indented(value)))
            for name, value in content.items()
        ]
