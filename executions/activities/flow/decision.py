from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import Field, WithJsonSchema

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext
from workflows.definition import conditions
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.mentions import Mention, in_condition
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import Reference
from workflows.definition.values import Json, to_text

# Only for the form. An incomplete case is passed over, so the model takes any.
_CASE = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "condition": {"type": "object", "x-widget": "condition"},
    },
}


@catalog.register
class Decision(Activity):
    """Picks the first case whose condition holds. Edges route on its `case` param."""

    name = "decision"
    icon = "split"
    category = "controlFlow"
    outputs = {
        "case": "The name of the case, or the default.",
        "matched": "Whether a case held.",
        "reason": "Why this case was chosen.",
    }
    output_types = {"matched": "boolean"}

    class Config(NodeConfig):
        cases: Annotated[list[Annotated[Json, WithJsonSchema(_CASE)]], Verbatim] = Field(
            default=[],
            description="Each has a `name` and a `condition`. They are tried in order.",
            json_schema_extra={"x-templates": False},
        )
        default_case_name: str = Field(default="default", description="The case when none holds.")

    def reads_only(self, config: Config) -> bool:
        return True

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        cases = node.config.get("cases")
        for index, case in enumerate(cases if isinstance(cases, list) else ()):
            place = f"config.cases[{index}]"
            if not _is_complete(case):
                message = "is passed over, because it lacks a name or a condition with a type"
                yield Problem(Level.WARNING, "incomplete-case", message, node.id, field=place)
                continue
            try:
                condition = conditions.parse(case["condition"], graph, f"{place}.condition")
                for code, message, field in conditions.doubts(condition):
                    yield Problem(Level.WARNING, code, message, node.id, field=field)
            except conditions.InvalidCondition as error:
                yield Problem(Level.ERROR, "invalid-config", error.message, node.id, field=error.place)

    def reads(self, node: Node, graph: Graph) -> Iterator[tuple[str, Reference]]:
        cases = node.config.get("cases")
        for index, case in enumerate(cases if isinstance(cases, list) else ()):
            with suppress(conditions.InvalidCondition):
                if _is_complete(case):
                    condition = conditions.parse(case["condition"], graph, f"config.cases[{index}].condition")
                    # Templates in literals are found with all others.
                    for each in conditions.comparisons(condition):
                        yield from ((each.place, one) for one in each.operands if isinstance(one, Reference))

    def mentions(self, node: Node, graph: Graph) -> Iterator[Mention]:
        for index, case in _written_cases(node):
            found = in_condition(case.get("condition"), graph)
            yield from (each.below("cases", index, "condition") for each in found)

    def case_names(self, node: Node) -> list[str]:
        names = [to_text(case.get("name")) for _, case in _written_cases(node)]
        return [*filter(None, names), to_text(node.config.get("defaultCaseName")) or "default"]

    def run(self, config: Config, step: StepContext) -> Outcome:
        for index, case in enumerate(config.cases):
            try:
                if not (_is_complete(case) and step.holds(case["condition"])):
                    continue
            except conditions.InvalidCondition as error:
                return Failed(f"config.cases[{index}].{error}", Failure.PERMANENT)
            name = to_text(case["name"])
            reason = f"case '{name}' matched at index {index}"
            return Done(
                f"matched case '{name}' (#{index})", {"case": name, "matched": True, "reason": reason}
            )
        name = config.default_case_name or "default"
        params = {"case": name, "matched": False, "reason": "no case matched"}
        return Done(f"no case matched, using '{name}'", params)


def _written_cases(node: Node) -> list[tuple[int, dict[str, Json]]]:
    cases = node.config.get("cases")
    listed = enumerate(cases if isinstance(cases, list) else ())
    return [(index, case) for index, case in listed if isinstance(case, dict)]


def _is_complete(case: Json) -> bool:
    if not isinstance(case, dict) or not to_text(case.get("name")):
        return False
    return isinstance(case.get("condition"), dict) and bool(case["condition"].get("type"))
