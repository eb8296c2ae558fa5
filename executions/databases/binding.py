"""Puts a driver's placeholders where a statement has @name, :name or $name. Values never enter the text."""

from collections.abc import Mapping

from executions.databases.statements import Statement
from executions.outbound.errors import OutboundError
from workflows.definition.values import Json, compact

Value = str | int | float | bool | None
_SQL_SERVER_TYPES = {bool: "bit", int: "bigint", float: "float"}


def bind(statement: Statement, parameters: Mapping[str, Json], provider: str) -> tuple[str, list[Value]]:
    given = {name.lstrip("@:$").lower(): value for name, value in parameters.items()}
    used: dict[str, int] = {}
    pieces = []
    for kind, text in statement.tokens:
        name = text[1:].lower()
        if kind == "parameter" and name in given:
            number = used.setdefault(name, len(used) + 1)
            text = {"postgres": f"${number}", "sqlite": f"?{number}", "sqlserver": f"@{text[1:]}"}[provider]
        elif kind == "parameter" and _is_surely_a_parameter(text, provider):
            raise OutboundError(f"The query uses {text}, but `parameters` has no '{text[1:]}'.", "invalid")
        pieces.append(text)
    values = [_bindable(name, given[name]) for name in used]
    if provider == "sqlserver" and used:
        # Variables, not a ? in each place, because `EXEC p @id = @id` also has the name as a label.
        spelled = {text[1:].lower(): text[1:] for kind, text in statement.tokens if kind == "parameter"}
        types = (_SQL_SERVER_TYPES.get(type(value), "nvarchar(max)") for value in values)
        declared = ", ".join(f"@{spelled[name]} {kind} = ?" for name, kind in zip(used, types, strict=True))
        pieces.insert(0, f"DECLARE {declared}; ")
    return "".join(pieces), values


def _is_surely_a_parameter(text: str, provider: str) -> bool:
    # To PostgreSQL @id is the absolute value of id, so `WHERE id = @id` would match every row.
    # Its array slices have colons, and SQL Server has variables.
    return provider == "sqlite" or (provider == "postgres" and text[0] != ":")


def _bindable(name: str, value: Json) -> Value:
    if isinstance(value, dict | list) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        value = compact(value)
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeError:
            raise OutboundError(f"The parameter '{name}' is not valid Unicode text.", "invalid") from None
    bindable: Value = value
    return bindable
