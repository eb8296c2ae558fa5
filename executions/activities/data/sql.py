from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

from pydantic import Field, field_validator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from executions.activities.failures import outcome_of
from executions.connectors.sql.querying import run_query
from executions.connectors.sql.results import Result
from executions.connectors.sql.statements import only_reads
from executions.remote.database_settings import DatabaseSettings
from executions.remote.databases import database_for, server_needs
from executions.remote.slots import connection_slot
from workflows.definition.catalog import Need, catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.escaping.json_text import in_json
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Escaper, references
from workflows.definition.values import Json, parse_or_missing, to_text

MOST_QUERY_CHARACTERS = 1_000_000
MOST_COLUMN_PARAMS = 200
ROWS_AS_PARAMS = 20
_OWN_PARAMS = ("rowCount", "truncated", "rowsAffected")


@catalog.register
class Sql(Activity):
    """Runs SQL on PostgreSQL, SQLite or SQL Server. Later steps read the rows as its `json`.

    Without rows, `json` is `[]`. Each column of the first row is also a param of that name. The cells of the
    first 20 rows are the params `row0_<column>`, `row1_<column>` and so on. Past 200 such params, reading
    one fails.
    """

    name = "sql"
    icon = "database"
    announces_effect = True
    has_open_outputs = True
    outputs = {
        "rowCount": "The number of rows returned.",
        "rowsAffected": "The number of rows changed. Missing after a query that only returned rows.",
        "truncated": "Never `true`: a result that is too large fails the step.",
    }
    output_types = {"rowCount": "number", "rowsAffected": "number", "truncated": "boolean"}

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
        return [*super().needs(node), *server_needs(node)]

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return {"parameters": in_json}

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
        affected = {"rowsAffected": result.rows_affected}
        if result.columns is None:
            return Done(
                f"Statement executed. rowsAffected={result.rows_affected}", affected | {"rowCount": 0}, []
            )
        params: dict[str, Json] = {"rowCount": len(result.rows), "truncated": False}
        params |= affected if step.effect_began else {}
        cells, withheld = _column_params(result, step.result_limit - 1024)
        return Done(result.text, params | cells, result.rows, withheld=withheld)


def _column_params(result: Result, room: int) -> tuple[dict[str, Json], dict[str, str]]:
    """The cells that are params, and why the others are not."""
    rows = result.rows[:ROWS_AS_PARAMS]
    cells = [*(rows[0].items() if rows else ())]
    cells += [(f"row{index}_{name}", value) for index, row in enumerate(rows) for name, value in row.items()]
    params: dict[str, Json] = {}
    withheld = {}
    for name, value in cells:
        if name in _OWN_PARAMS or name in params:
            continue
        room -= len(f"{name}{to_text(value)}".encode(errors="replace"))
        if room < 0:
            withheld[name] = "it is past the result limit; read it in the step's json"
        elif len(params) == MOST_COLUMN_PARAMS:
            withheld[name] = f"only {MOST_COLUMN_PARAMS} cells are params; read it in the step's json"
        else:
            params[name] = value
    return params, withheld
