"""The inputs that a workflow's manual triggers declare."""

from typing import Annotated

from pydantic import Field, ValidationError

from workflows.definition.config import Settings, without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When


class Parameter(Settings):
    name: str = Field(min_length=1, description="Steps read it as `{{manual.NAME}}`.")
    type: str = Field(
        default="string",
        examples=["string", "number", "boolean", "select"],
        description="The kind of field in the run form: string, number, boolean or select. Not enforced.",
    )
    required: bool = Field(default=False, description="A blank value fails the trigger.")
    default: str | None = Field(default=None, description="Used when the caller leaves it out.")
    description: str = Field(default="", description="Shown in the run form.")
    options: Annotated[list[str | int | float], When("type", "select")] = Field(
        default=[], description="The choices of a select."
    )


def parameters_of(node: Node) -> list[Parameter]:
    """The valid declarations. Validation reports the others."""
    declared = node.config.get("parameters")
    parameters = []
    for entry in declared if isinstance(declared, list) else ():
        try:
            if isinstance(entry, dict):
                parameters.append(Parameter.model_validate(without_blanks(Parameter, entry)))
        except ValidationError:
            continue
    return parameters


def declared_parameters(graph: Graph) -> list[Parameter]:
    """Of all enabled manual triggers. The first declaration of a name wins."""
    by_name: dict[str, Parameter] = {}
    for node in (graph.nodes[index] for index in graph.roots):
        for parameter in parameters_of(node) if node.type == "manualTrigger" else ():
            by_name.setdefault(parameter.name, parameter)
    return list(by_name.values())
