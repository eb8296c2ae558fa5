"""Annotations that tell the designer how to show a field: `Annotated[str, Code("sql")]`.

Each adds an `x-` key to the field's JSON Schema, from which the form is drawn.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import GetJsonSchemaHandler


class _Hint(ABC):
    @abstractmethod
    def add_to(self, schema: dict[str, Any]) -> None: ...

    def __get_pydantic_json_schema__(self, source: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = dict(handler(source))
        self.add_to(schema)
        return schema


@dataclass(frozen=True)
class Code(_Hint):
    """Several lines, in an editor."""

    language: Literal["powershell", "sql", "json", "jsonata", "xml", "text"]

    def add_to(self, schema: dict[str, Any]) -> None:
        schema["x-code"] = self.language


@dataclass(frozen=True)
class Pick(_Hint):
    """Names a `workflow`, a `timeZone` or a kind of resource, such as `machine`; on a list, several.

    The picker, the right that publishing takes and the binding on import all derive from it.
    """

    kind: str

    def add_to(self, schema: dict[str, Any]) -> None:
        schema["x-pick"] = self.kind


@dataclass(frozen=True)
class Widget(_Hint):
    """`secret` also keeps the value out of exports, and `graph` is a nested `{nodes, edges}`.

    The last three go by their siblings: `headers`; an input's `type` and `options`; and `data`.
    """

    name: Literal["secret", "cron", "condition", "graph", "body", "inputDefault", "dataKeys"]

    def add_to(self, schema: dict[str, Any]) -> None:
        schema["x-widget"] = self.name


class When(_Hint):
    """The field is used only while the sibling `key` has one of the values. Several must all hold."""

    def __init__(self, key: str, *values: str | bool) -> None:
        self.key, self.values = key, values

    def add_to(self, schema: dict[str, Any]) -> None:
        schema["x-when"] = {**schema.get("x-when", {}), self.key: list(self.values)}
