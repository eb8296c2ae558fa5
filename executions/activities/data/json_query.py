from collections.abc import Mapping
from functools import partial

from pydantic import Field, field_validator

from executions.activities.contract import Outcome, StepContext
from executions.activities.data.query_steps import MOST_EXPRESSION_CHARACTERS, QueryActivity, QueryConfig
from executions.connectors.queries.escaping import in_jsonpath, unless_alone
from workflows.definition.catalog import catalog
from workflows.definition.escaping.json_text import in_json
from workflows.definition.templates import Escaper
from workflows.definition.values import Json


@catalog.register
class JsonQuery(QueryActivity):
    """Picks values out of JSON with a JSONPath. In single mode, several matches fail the step."""

    name = "jsonQuery"
    icon = "braces"

    class Config(QueryConfig):
        json_path: str = Field(
            min_length=1,
            max_length=MOST_EXPRESSION_CHARACTERS,
            description="In Json.NET's dialect, such as `$..name` or `$.items[?(@.active == true)].id`.",
        )

        @field_validator("json_path")
        @classmethod
        def _parses(cls, expression: str) -> str:
            from executions.connectors.queries import jsonpath_syntax

            jsonpath_syntax.parse(expression)
            return expression

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return {"jsonPath": in_jsonpath, "content": unless_alone(in_json)}

    def run(self, config: Config, step: StepContext) -> Outcome:
        from executions.connectors.queries import jsonpath_query

        return self.ask(partial(jsonpath_query.answer, expression=config.json_path), config, step)
