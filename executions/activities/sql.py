from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field, field_validator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from executions.databases.access import database_for, needs_of
from executions.databases.inline import DatabaseSettings
from executions.databases.querying import run_query
from executions.databases.results import Result
from executions.databases.slots import connection_slot
from executions.databases.statements import only_reads
from executions.outbound.failures import outcome_of
from executions.outbound.written_text import require_values_stay_values
from workflows.definition.catalog import Need, catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import references
from workflows.definition.values import Json, parse_or_missing, to_text

MOST_QUERY_CHARACTERS = 1_000_000
MOST_COLUMN_PARAMS = 200
_OWN_PARAMS = ("rowCount", "truncated", "flatKeysTruncated", "rowsAffected")


@catalog.register
class Sql(Activity):
    """Runs SQL on PostgreSQL, SQLite or SQL Server. Later steps read the rows as its `json`.

    Without rows, `json` is `[]`. Each column of the first row is also a param of that name. The cells of the
    first 20 rows are the params `row0_<column>`, `row1_<column>` and so on. Past 200 such params the rest is
    left out, and the param `flatKeysTruncated` is `true`.
    """

    name = "sql"
    announces_effect = True
    has_open_outputs = True
    outputs = {
        "rowCount": "The number of rows returned.",
        "rowsAffected": "The number of rows changed. Missing after a query that only returned rows.",
        "truncated": "Never `true`: a result that is too large fails the step.",
    }

    class Config(DatabaseSettings, NodeConfig):
        query: Annotated[str, Verbatim, Code("sql")] = Field(
            min_length=1,
            max_length=MOST_QUERY_CHARACTERS,
            description="One or more statements, without templates. "
            "Write `@name`, `:name` or `$name` for a parameter.",
        )
        parameters: dict[str, Json] = Field(
            default={},
            description="The query's values by name. Templates work here. Lists and objects go as JSON text.",
        )
        read_only: bool | None = Field(
            default=None,
            description="A read-only query cannot write, and is repeated after a crash. "
            "If this is not set, a plain SELECT counts as read-only.",
        )
        timeout_seconds: float = Field(
            default=60, description="Time limit for one attempt; 0 or less means none."
        )

        @field_validator("parameters", mode="before")
        @classmethod
        def _from_text(cls, given: Json) -> Json:
            parsed = parse_or_missing(given) if isinstance(given, str) else None
            return parsed if isinstance(parsed, dict) else given

    def reads_only(self, config: Config) -> bool:
        return only_reads(config.query) if config.read_only is None else config.read_only

    def needs(self, node: Node) -> Iterable[Need]:
        return needs_of(node)

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        for each, _ in references(to_text(node.config.get("query")), graph):
            message = f"takes no templates. Put {shorten(each.written)} in `parameters`, and write @name here"
            yield Problem(Level.ERROR, "template-in-query", message, node.id, field="config.query")
        if not any(
            node.config.get(key)
            for key in ("connectionRef", "dataSource", "host", "server", "connectionString")
        ):
            yield Problem(Level.ERROR, "invalid-config", "is required", node.id, field="config.connectionRef")

    def run(self, config: Config, step: StepContext) -> Outcome:
        require_values_stay_values(step, "parameters")
        return outcome_of(lambda: self._query(config, step), step)

    def _query(self, config: Config, step: StepContext) -> Done:
        database = database_for(config, step)
        with connection_slot(database, step):
            result = run_query(
                database,
                config.query,
                config.parameters,
                read_only=self.reads_only(config),
                # The engine's own timeout comes first. This one is for the server, should the worker die.
                seconds=config.time_limit and config.time_limit + 5,
                stop=step.stop,
                most_bytes=step.result_limit,
                before_effect=step.before_effect,
            )
        affected = {"rowsAffected": str(result.rows_affected)}
        if result.columns is None:
            return Done(
                f"Statement executed. rowsAffected={result.rows_affected}", affected | {"rowCount": "0"}, []
            )
        params = {"rowCount": str(len(result.rows)), "truncated": "false"}
        params |= affected if step.effect_began else {}
        return Done(result.text, params | _column_params(result, step.result_limit - 1024), result.rows)


def _column_params(result: Result, room: int) -> dict[str, str]:
    rows = result.first_rows_as_text
    cells = [*(rows[0].items() if rows else ())]
    cells += [(f"row{index}_{name}", text) for index, row in enumerate(rows) for name, text in row.items()]
    params: dict[str, str] = {}
    for name, text in cells:
        room -= len(f"{name}{text}".encode(errors="replace"))
        if len(params) == MOST_COLUMN_PARAMS or room < 0:
            return params | {"flatKeysTruncated": "true"}
        if name not in _OWN_PARAMS:
            params[name] = text
    return params
