from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Literal

from django.conf import settings
from pydantic import Field, field_validator

from executions.activities.contract import Activity, Done, Failed, Outcome, StepContext
from executions.activities.data.query_steps import run_query
from executions.activities.data.step_document import document_for, opened_inputs, refusals_for
from executions.calendars import calendar_called
from executions.connectors.queries.dates import Dates, zone_called
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonata_mentions import mentions_in
from executions.connectors.queries.jsonata_query import Value, evaluate
from executions.connectors.queries.jsonata_reads import Read, reads_in
from workflows.definition.catalog import Manner, catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, Pick
from workflows.definition.mentions import Mention
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Reference, references
from workflows.definition.values import parse_or_missing, to_text

MOST_EXPRESSION_CHARACTERS = 50_000
MOST_CALENDARS = 50


@catalog.register
class Transform(Activity):
    """Computes a value from earlier steps with JSONata. Its `json` is the value, or null if there is none."""

    name = "transform"
    icon = "shuffle"
    is_outside = False
    outputs = {
        "result": "The value, like `json`.",
        "count": "The length of a list; 0 for no result or null; otherwise 1.",
    }
    output_types = {"result": "any", "count": "number"}

    class Config(NodeConfig):
        expression: Annotated[str, Verbatim, Code("jsonata")] = Field(
            json_schema_extra={"x-templates": False},
            min_length=1,
            max_length=MOST_EXPRESSION_CHARACTERS,
            description="Such as `deals.json[stage = 'open'].id`. Also reads `manual`, `globals`, `run`.",
        )
        result_mode: Literal["value", "list"] = Field(
            default="value", description="With `list`, no match is `[]` and one match is a list of one."
        )
        calendar: Annotated[str, Pick("calendar")] = Field(
            default="", description="For the business-day functions. Empty: only Saturday and Sunday are off."
        )
        time_zone: Annotated[str, Pick("timeZone")] = Field(
            default="", description="For `$today()` and the day of a time. Empty: the server's."
        )

        @field_validator("expression")
        @classmethod
        def _parses(cls, expression: str) -> str:
            _may_collapse(expression)
            return expression

        @field_validator("time_zone")
        @classmethod
        def _is_a_zone(cls, name: str) -> str:
            return name.strip() and zone_called(name.strip()).key

    def reads_only(self, config: Config) -> bool:
        return True

    def reads(self, node: Node, graph: Graph) -> Iterator[tuple[str, Reference]]:
        expression = to_text(node.config.get("expression"))
        if len(expression) > MOST_EXPRESSION_CHARACTERS:
            return
        with suppress(QueryError):
            # A test excuses a missing input, global or param, but no step that does not exist.
            found = (
                Reference("step", reference.name, "success") if read.is_tested else reference
                for read in _reads(expression)
                if (reference := read.reference) and (reference.source == "step" or not read.is_tested)
            )
            yield from (("config.expression", reference) for reference in dict.fromkeys(found))

    def mentions(self, node: Node, graph: Graph) -> Iterator[Mention]:
        from executions.connectors.queries.jsonata_syntax import parse

        expression = node.config.get("expression")
        if isinstance(expression, str) and 0 < len(expression) <= MOST_EXPRESSION_CHARACTERS:
            with suppress(QueryError, RecursionError):
                found = mentions_in(expression, parse(expression).ast)
                yield from (each.below("expression") for each in found)

    def globals_read(self, node: Node, graph: Graph) -> Iterator[tuple[str, str, Manner]]:
        """Also those with a default, which would silently take their place."""
        expression = to_text(node.config.get("expression"))
        with suppress(QueryError):
            for read in _reads(expression) if len(expression) <= MOST_EXPRESSION_CHARACTERS else ():
                if read.reference and read.reference.source == "globals":
                    yield "config.expression", read.reference.name, Manner.EXACT

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        expression = to_text(node.config.get("expression"))
        for match, _ in references(expression, graph):
            message = f"takes no templates. Write {shorten(match.written[2:-2])} without the braces"
            yield Problem(Level.ERROR, "template-in-query", message, node.id, field="config.expression")
        if len(expression) <= MOST_EXPRESSION_CHARACTERS:
            with suppress(QueryError):
                yield from _loop_over_no_list(expression, node, graph)
                yield from _json_left_as_text(expression, node, graph)

    def run(self, config: Config, step: StepContext) -> Outcome:
        try:
            value = _evaluate(config, step)
        except QueryError as error:
            return Failed(str(error))
        data = value.data
        if config.result_mode == "list" and not isinstance(data, list):
            data = [] if data is None else [data]
        count = len(data) if isinstance(data, list) else int(data is not None)
        return Done(to_text(data), {"result": data, "count": count}, data)


def _loop_over_no_list(expression: str, node: Node, graph: Graph) -> Iterator[Problem]:
    if to_text(node.config.get("resultMode")).lower() == "list" or not _may_collapse(expression):
        return
    mine = [f"{{{{{name}.json}}}}" for name in (node.id, node.alias)]
    if any(other.config.get("items") in mine for other in graph.nodes):
        message = "a loop reads this, but one match or none would be no list. Set it to 'list'"
        yield Problem(Level.WARNING, "may-be-no-list", message, node.id, field="config.resultMode")


def _json_left_as_text(expression: str, node: Node, graph: Graph) -> Iterator[Problem]:
    reads = _reads(expression)
    as_text = {read.names[1] for read in reads if read.names[0] == "manual" and read.is_a_single_value}
    for each in declared_parameters(graph):
        seems_json = each.type == "string" and isinstance(
            parse_or_missing(to_text(each.default)), list | dict
        )
        if seems_json and each.name in as_text - opened_inputs(reads):
            message = (
                f"gets the input '{shorten(each.name)}' as text. For a list or object, give it the type json"
            )
            yield Problem(Level.WARNING, "json-as-text", message, node.id, field="config.expression")


def _evaluate(config: Transform.Config, step: StepContext) -> Value:
    dates = Dates(step.now, config.time_zone or settings.TIME_ZONE, config.calendar.strip())
    reads = _reads(config.expression)
    document = document_for(config.expression, reads, step)
    refusals = refusals_for(reads, document, step)
    call = partial(evaluate, config.expression, document, dates, step.result_limit, refusals)
    wanted = dates.calendar
    for _ in range(MOST_CALENDARS):
        if wanted:
            dates.calendars[wanted] = calendar_called(wanted, step)
        answer = run_query(call, step)
        if isinstance(answer, Value):
            return answer
        wanted = answer.args[0]
    raise QueryError(f"The expression uses more than the limit of {MOST_CALENDARS} calendars.")


@lru_cache(maxsize=512)
def _may_collapse(expression: str) -> bool:
    """Raises QueryError if it does not parse."""
    from executions.connectors.queries.jsonata_syntax import may_collapse

    return may_collapse(expression)


@lru_cache(maxsize=512)
def _reads(expression: str) -> tuple[Read, ...]:
    """Raises QueryError if it does not parse."""
    from executions.connectors.queries.jsonata_syntax import explaining, parse

    with explaining(expression):
        return tuple(reads_in(parse(expression).ast).values())
