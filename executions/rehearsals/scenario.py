"""What a rehearsal is given, and what it is expected to do."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.main import BaseModel

from nodepilot.core.errors import Refusal
from workflows.definition.config import field_of, message_of
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import MIB, MOST_DEPTH, is_too_deep, read_json
from workflows.definition.values import Json, to_text

MOST_BYTES = 5 * MIB
Text = Annotated[str, BeforeValidator(to_text)]
Ending = Literal["Succeeded", "Failed", "Skipped", "Cancelled"]


class _Strict(BaseModel):
    # A mistyped expectation that was ignored would pass for ever.
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, extra="forbid")


class Result(_Strict):
    """With an `error`, the step fails."""

    output: Text | None = None
    data: Json = Field(default=None, alias="json")
    items: list[Json] | None = None
    params: dict[str, Json] = {}
    error: str = ""


class Expectations(_Strict):
    outcome: Literal["ok", "partial", "failed", "cancelled"] | None = None
    steps: dict[str, Annotated[list[Ending], Field(min_length=1)] | Ending] = {}
    """A list has one status for each item of the step's loop. A single one must hold for every item."""
    calls: dict[str, int] = {}
    effects: dict[str, list[dict[str, Text]]] = {}
    """For each call of an outside step, the settings that say what it does and where."""
    return_data: dict[str, Json] = {}

    def statuses_of(self, place: str) -> list[Ending]:
        expected = self.steps.get(place, [])
        return [expected] if isinstance(expected, str) else expected


class Scenario(_Strict):
    """Steps are named by id, and those in a loop's body as `loop/step`."""

    name: str = Field(min_length=1, max_length=200)
    trigger: str = ""
    now: AwareDatetime | None = None
    inputs: dict[str, Json] = {}
    globals: dict[str, Text] = {}
    results: dict[
        str,
        Annotated[
            list[Result],
            Field(min_length=1),
            BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
        ],
    ] = {}
    """One for each time that the step runs. The last one repeats."""
    expect: Expectations = Expectations()

    def as_json(self) -> Json:
        # Pydantic's JSON mode would turn exact numbers into text.
        written = self.model_dump(by_alias=True, exclude_unset=True)
        return written | (self.model_dump(mode="json", include={"now"}) if self.now else {})

    def unknown_steps(self, graph: Graph) -> list[str]:
        known = {place for place, _, _ in places_in(graph)}
        expected = (*self.expect.steps, *self.expect.calls, *self.expect.effects)
        named = (*self.results, *expected, *filter(None, [self.trigger]))
        return [name for name in dict.fromkeys(named) if name not in known]


def place_of(graph: Graph, node: Node) -> str:
    return "/".join([*graph.loops, node.id])


def places_in(graph: Graph) -> Iterator[tuple[str, Graph, Node]]:
    for node in graph.nodes:
        yield place_of(graph, node), graph, node
        if body := graph.bodies.get(node.index):
            yield from places_in(body)


def read_scenarios(source: bytes | str) -> list[Scenario]:
    """One scenario, an array of them, or `{"scenarios": […]}`."""
    if len(source) > MOST_BYTES:
        raise Refusal(f"The scenarios are over the limit of {MOST_BYTES // MIB} MiB.")
    try:
        given = read_json(source)
    except BrokenDefinition as error:
        raise Refusal(str(error)) from None
    if is_too_deep(given):
        raise Refusal(f"The JSON is nested too deeply; the limit is {MOST_DEPTH} levels.")
    if isinstance(given, dict) and "scenarios" in given:
        given = given["scenarios"]
    if not isinstance(given, list):
        return [_read(given, "scenario")]
    return [_read(each, f"scenarios[{index}]") for index, each in enumerate(given)]


def _read(given: Json, place: str) -> Scenario:
    try:
        return Scenario.model_validate(given)
    except ValidationError as failure:
        error = failure.errors()[0]
        message = "is not a known key" if error["type"] == "extra_forbidden" else message_of(error)
        raise Refusal(f"{shorten(place + field_of(error).removeprefix('config'), 200)}: {message}") from None
