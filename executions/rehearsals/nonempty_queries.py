"""Tells the queries that cannot come back empty, so that the empty run raises no false alarm over them."""

from collections.abc import Iterator

from executions.connectors.sql.statements import Statement, split

_AGGREGATES = {
    "count",
    "sum",
    "min",
    "max",
    "avg",
    "bool_or",
    "bool_and",
    "array_agg",
    "string_agg",
    "json_agg",
    "jsonb_agg",
}
_MAY_DROP_THE_ROW = {"group", "having", "over", "offset", "except", "intersect", "into"}


def always_gives_a_row(sql: str) -> bool:
    """An aggregate over a whole table, a SELECT from nothing, or a plain INSERT. In doubt, false."""
    statements = split(sql, "postgres")
    if len(statements) != 1:
        return False
    statement = statements[0]
    words = set(_own_words(statement))
    if "insert" in words:
        may_be_left_out = words & {"nothing", "ignore", "select", "where"}
        return bool("values" in words and words & {"returning", "output"} and not may_be_left_out)
    if statement.verb not in ("select", "with") or words & {"update", "delete", *_MAY_DROP_THE_ROW}:
        return False
    if "from" in words or "where" in words:
        return any(f"{name}(" in words for name in _AGGREGATES)
    # A function of the database's own may return a set.
    return statement.is_a_plain_read


def _own_words(statement: Statement) -> Iterator[str]:
    """Those outside subqueries. A function's name also comes with its opening bracket."""
    in_subquery: list[bool] = []
    previous = ""
    for token in (token for token in statement.tokens if token.kind != "space"):
        if in_subquery and token.word in ("select", "insert", "update", "delete"):
            in_subquery[-1] = True
        if not any(in_subquery):
            yield f"{previous}(" if token.text == "(" else token.word
        if token.text == "(":
            in_subquery.append(False)
        elif token.text == ")" and in_subquery:
            in_subquery.pop()
        previous = token.word
