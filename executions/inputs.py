"""Checks the inputs of a start, before a run exists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.conf import settings

from nodepilot.core.errors import Refusal
from workflows.definition.catalog import catalog
from workflows.definition.graph import Node
from workflows.definition.parameters import InvalidInputs, Parameter, checked_inputs, declared_parameters
from workflows.definition.problems import shorten
from workflows.definition.reading import MOST_DEPTH, is_too_deep
from workflows.definition.values import Json, to_text
from workflows.dependencies.callers import dropped_inputs
from workflows.models import WorkflowVersion


@dataclass(frozen=True)
class Declared:
    """What one version takes."""

    number: int
    parameters: Sequence[Parameter]
    triggers: Sequence[Node]

    def is_supplied(self, name: str) -> bool:
        """One of its triggers gives this input, so a person may give it to try that trigger's branch."""
        return any(catalog[node.type].supplies_input(node, name) for node in self.triggers)

    def check(
        self, given: Mapping[str, Json], takes_undeclared: Callable[[str], bool], *, is_text: bool = False
    ) -> dict[str, Json]:
        try:
            return checked_inputs(self.parameters, given, takes_undeclared=takes_undeclared, is_text=is_text)
        except InvalidInputs as error:
            errors = {name: [why] for name, why in error.reasons.items()}
            raise Refusal(str(error), "invalid-inputs", errors=errors) from None


# A version never changes.
@lru_cache(maxsize=1024)
def declared_by(version_id: UUID) -> Declared:
    version = WorkflowVersion.objects.only("number", "definition_json").get(pk=version_id)
    graph = version.graph
    roots = (graph.nodes[index] for index in graph.roots)
    return Declared(
        version.number, declared_parameters(graph), [node for node in roots if node.type in catalog]
    )


@lru_cache(maxsize=1024)
def dropped_by(version_id: UUID) -> frozenset[str]:
    return dropped_inputs(WorkflowVersion.objects.get(pk=version_id))


def check_names_and_size(inputs: Mapping[str, Json]) -> None:
    for name, value in inputs.items():
        if name.startswith("__"):
            raise Refusal(f"The parameter '{shorten(name)}' starts with '__', which is reserved.")
        if is_too_deep(value):
            raise Refusal(
                f"The parameter '{shorten(name)}' is nested beyond the limit of {MOST_DEPTH} levels."
            )
    limit = settings.NODEPILOT_RESULT_LIMIT_BYTES
    if sum(len(name) + len(to_text(value)) for name, value in inputs.items()) > limit:
        raise Refusal(f"The parameters are over the limit of {limit:,} characters.")
