from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.failures import outcome_of
from executions.connectors.sql.database import Database
from executions.connectors.sql.querying import run_query
from executions.connectors.stopping import StopToken
from executions.remote.database_settings import DatabaseSettings
from executions.remote.databases import database_for, server_needs
from triggers.types.contract import WatchedTrigger
from workflows.definition.catalog import Need, catalog
from workflows.definition.config import TriggerConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import Json, to_text

_TIME_LIMIT_SECONDS = 60
_MOST_BYTES = 1024 * 1024
_NAMING_KEYS = ("connectionRef", "dataSource", "host", "server", "connectionString")


def read_sentinel(database: Database, query: str, stop: StopToken) -> Json:
    """The first cell, which is null if there is no row. Raises OutboundError."""
    result = run_query(
        database,
        query,
        read_only=True,
        seconds=_TIME_LIMIT_SECONDS,
        stop=stop,
        most_bytes=_MOST_BYTES,
        most_rows=1,
    )
    return next((cell for row in result.rows for cell in row.values()), None)


@catalog.register
class DatabaseTrigger(WatchedTrigger):
    """Polls a query, and starts a run when its first cell changes. The first poll only notes the value.

    In a run that it did not start, it runs the query once.
    """

    name = "databaseTrigger"
    icon = "database-zap"
    depends_on = ("workflows.Connection",)
    event_input = "dbSentinel"
    source = "triggers.types.database.source.DatabaseSource"
    outputs = {
        "dbSentinel": "The first cell. Null if there is no row.",
        "dbPrevious": "What it was before.",
    }
    output_types = {"dbSentinel": "any", "dbPrevious": "any"}

    class Config(DatabaseSettings, TriggerConfig):
        query: Annotated[str, Verbatim, Code("sql")] = Field(
            min_length=1,
            max_length=100_000,
            description="Such as SELECT MAX(id) FROM orders. It can only read.",
        )
        polling_interval_seconds: float | None = Field(
            default=None, le=86_400, description="The pause between two polls: 30 if empty or 0."
        )
        interval_seconds: float | None = Field(
            default=None,
            le=86_400,
            description="Another name for `pollingIntervalSeconds`.",
            json_schema_extra={"deprecated": True},
        )

        @property
        def pause_seconds(self) -> float:
            seconds = self.polling_interval_seconds or self.interval_seconds or 0
            return seconds if seconds > 0 else 30

    def needs(self, node: Node) -> Iterable[Need]:
        return [*super().needs(node), *server_needs(node)]

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        if has_template(node.config.get("query")):
            yield Problem(
                Level.ERROR, "template-in-query", "takes no templates", node.id, field="config.query"
            )
        else:
            yield from super().check(node, graph)
        if not any(map(node.config.get, _NAMING_KEYS)):
            yield Problem(Level.ERROR, "invalid-config", "is required", node.id, field="config.connectionRef")

    def summary(self, config: Config) -> str:
        return f"Every {config.pause_seconds:g} s on {config.connection_ref or config.provider}"

    def probe(self, config: Config, step: StepContext) -> Outcome:
        def ask() -> Done:
            text = to_text(read_sentinel(database_for(config, step), config.query, step.stop))
            return Done(f"The first cell is '{text}'." if text else "The first cell is empty.")

        return outcome_of(ask, step)
