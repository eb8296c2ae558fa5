"""Puts a driver's placeholders where a statement has @name, :name or $name. Values never enter the text."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from executions.connectors.errors import OutboundError
from executions.connectors.sql.statements import Statement, Token
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact, to_text

Value = str | int | float | Decimal | bool | None
_SQL_SERVER_DIGITS = 38


def bind(statement: Statement, parameters: Mapping[str, Json], provider: str) -> tuple[str, list[Value]]:
    given = {_key(name): value for name, value in parameters.items()}
    if len(given) < len(parameters):
        raise OutboundError("Two `parameters` have the same name but for their case or sign.", "invalid")
    as_text = _cast_to_text(statement.tokens) if provider == "sqlite" else set()
    used: dict[tuple[str, bool], int] = {}
    pieces = []
    for at, (kind, text) in enumerate(statement.tokens):
        name = text[1:].lower()
        if kind == "parameter" and name in given:
            number = used.setdefault((name, at in as_text), len(used) + 1)
            text = {"postgres": f"${number}", "sqlite": f"?{number}", "sqlserver": f"@{text[1:]}"}[provider]
        elif kind == "parameter" and _is_surely_a_parameter(text, provider):
            raise OutboundError(f"The query uses {text}, but `parameters` has no '{text[1:]}'.", "invalid")
        pieces.append(text)
    values = [_bindable(name, given[name], provider, as_text=is_text) for name, is_text in used]
    if provider == "sqlserver" and used:
        # Variables, not a ? in each place, because `EXEC p @id = @id` also has the name as a label.
        spelled = {text[1:].lower(): text[1:] for kind, text in statement.tokens if kind == "parameter"}
        declared = ", ".join(
            f"@{spelled[name]} {_sql_server_type(name, value)} = ?"
            for (name, _), value in zip(used, values, strict=True)
        )
        pieces.insert(0, f"DECLARE {declared}; ")
    return "".join(pieces), values


def _key(name: str) -> str:
    return name.lstrip("@:$").lower()


def _is_surely_a_parameter(text: str, provider: str) -> bool:
    # To PostgreSQL @id is the absolute value of id, so `WHERE id = @id` would match every row.
    # Its array slices have colons, and SQL Server has variables.
    return provider == "sqlite" or (provider == "postgres" and text[0] != ":")


def _cast_to_text(tokens: Sequence[Token]) -> set[int]:
    """The places of the parameters in `CAST(@name AS TEXT)`, where SQLite itself would keep 15 digits."""
    solid = [at for at, token in enumerate(tokens) if token.kind != "space"]
    texts = [tokens[at].text.lower() for at in solid]
    return {
        at
        for index, at in enumerate(solid)
        if texts[index - 2 : index] == ["cast", "("] and texts[index + 1 : index + 3] == ["as", "text"]
    }


def _bindable(name: str, value: Json, provider: str, *, as_text: bool) -> Value:
    is_json = isinstance(value, dict | list)
    if is_json or (as_text and value is not None):
        value = to_text(value)
    if isinstance(value, str):
        if value.encode(errors="replace").decode() != value:
            raise _refused(name, "is not valid Unicode text")
        has_nul = "\\u0000" in value.replace("\\\\", "") if is_json else "\0" in value
        if provider == "postgres" and has_nul:
            raise _refused(name, "holds a NUL character, which PostgreSQL's text cannot")
        return value
    if value is None or (isinstance(value, int) and _fits_64_bits(value)):
        return value
    exact = Decimal(str(value))
    if provider != "sqlite":
        return exact
    if Decimal(repr(float(exact))) == exact and -(2**53) < exact < 2**53:
        return float(exact)
    if _fits_64_bits(exact) and exact == int(exact):
        return int(exact)
    # Bound as text, it would be rounded in silence by any column that is not TEXT.
    raise _refused(
        name,
        f"is {shorten(compact(exact))}, which SQLite would round. "
        f"Write CAST(@{name} AS TEXT) and keep it in a TEXT column",
    )


def _fits_64_bits(number: int | Decimal) -> bool:
    return -(2**63) <= number < 2**63


def _sql_server_type(name: str, value: Value) -> str:
    if not isinstance(value, Decimal):
        return "bit" if isinstance(value, bool) else "bigint" if isinstance(value, int) else "nvarchar(max)"
    scale = max(-int(value.as_tuple().exponent), 0)
    digits = max(value.adjusted() + 1, 0) + scale
    if digits > _SQL_SERVER_DIGITS:
        raise _refused(
            name, f"is {shorten(compact(value))}, but SQL Server keeps {_SQL_SERVER_DIGITS} digits"
        )
    return f"decimal({digits}, {scale})"


def _refused(name: str, why: str) -> OutboundError:
    return OutboundError(f"The parameter '{name}' {why}.", "invalid")
