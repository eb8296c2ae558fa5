from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Outcome, StepContext
from executions.activities.data.query_steps import MOST_EXPRESSION_CHARACTERS, QueryActivity, QueryConfig
from executions.connectors.queries.escaping import in_xpath, unless_alone
from workflows.definition.catalog import catalog
from workflows.definition.escaping.markup import in_xml
from workflows.definition.escaping.twice import escaped_twice
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Problem
from workflows.definition.templates import Escaper
from workflows.definition.values import Json


@catalog.register
class XmlQuery(QueryActivity):
    """Picks text out of XML with an XPath. A DTD fails the step, as do several matches in single mode."""

    name = "xmlQuery"
    icon = "code-xml"

    class Config(QueryConfig):
        namespaces: dict[str, str] = Field(
            default={}, description="The XPath's prefixes and their URIs. A default namespace needs one too."
        )
        xpath: str = Field(
            min_length=1,
            max_length=MOST_EXPRESSION_CHARACTERS,
            description="XPath 1.0, such as `//server[@name='web']/@port` or `count(//item)`.",
        )
        first_match: Annotated[bool, When("resultMode", "single")] = Field(
            default=False, description="Take the first of several matches, instead of failing."
        )

        @field_validator("namespaces")
        @classmethod
        def _without_blank_rows(cls, namespaces: dict[str, str]) -> dict[str, str]:
            if not all((prefix + uri).isprintable() for prefix, uri in namespaces.items()):
                raise ValueError("must not hold control characters")
            return {prefix: uri for prefix, uri in namespaces.items() if prefix and uri}

        @field_validator("xpath")
        @classmethod
        def _parses(cls, expression: str, info: ValidationInfo) -> str:
            from executions.connectors.queries import xpath_query

            xpath_query.check(expression, info.data.get("namespaces"))
            return expression

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return {"xpath": in_xpath, "content": unless_alone(in_xml)}

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        return escaped_twice(node, graph, "content", "xml", unless_alone(in_xml))

    def run(self, config: Config, step: StepContext) -> Outcome:
        from executions.connectors.queries import xpath_query

        query = partial(
            xpath_query.answer,
            expression=config.xpath,
            namespaces=config.namespaces,
            first_match=config.first_match,
        )
        return self.ask(query, config, step)
