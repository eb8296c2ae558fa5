"""The base of the activities that always need a target machine."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from executions.activities.contract import Activity, Failed, Failure, Outcome, StepContext
from executions.activities.failures import PermanentError
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.arguments import lone_values
from workflows.definition.escaping.files import in_path, names_nothing
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import (
    Escaper,
    Placeholder,
    TemplateError,
    has_template,
    pieces,
    references,
)
from workflows.definition.values import Json, to_text


class RemoteActivity(Activity):
    scope = "remote"
    announces_effect = True

    path_keys: ClassVar[tuple[str, ...]] = ()
    """The config keys that hold a path."""

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return dict.fromkeys(self.path_keys, in_path)

    def check(self, node: Node, graph: Graph) -> Iterable[Problem]:
        if not node.target:
            message = "is empty, so the step will fail; name a machine, or 'localhost' for the server"
            yield Problem(Level.WARNING, "no-target", message, node.id, field="data.targetMachineId")
        yield from _escaping_problems(node, graph, self.escapers(node.config))

    def run(self, config: Any, step: StepContext) -> Outcome:
        if not step.target:
            return Failed("No target machine specified", Failure.PERMANENT)
        return self.run_on_target(config, step)

    def run_on_target(self, config: Any, step: StepContext) -> Outcome:
        return super().run(config, step)


def script_arguments(config: NodeConfig, **more: Json) -> dict[str, Json]:
    """A shipped script's `$Arguments`: the node type's own settings by their keys, and `more` over them."""
    return config.model_dump(by_alias=True, exclude=set(NodeConfig.model_fields)) | more


def whole_template(step: StepContext, key: str) -> Placeholder | None:
    """The template that is all of a setting, and which no escaper therefore sees."""
    written = to_text(step.node.config.get(key))
    found = step.placeholders(written) if has_template(written) else []
    return found[0] if len(found) == 1 and found[0].written == written.strip() else None


def require_value(step: StepContext, key: str) -> None:
    """For a setting that means something else when it is empty. `?? ""` says that this is wanted."""
    value = whole_template(step, key)
    if value and not value.text.strip() and "??" not in value.written:
        message = f'config.{key}: {value.written} is empty. Add ?? "" if the step is to go on without it.'
        raise PermanentError(message)


def require_no_empty_template(step: StepContext, key: str) -> None:
    """Before a whole tree is removed: not even `C:\\data\\old{{name}}` may turn into `C:\\data\\old`."""
    written = to_text(step.node.config.get(key))
    for value in step.placeholders(written) if has_template(written) else ():
        if names_nothing(value.text):
            message = f"config.{key}: {value.written} names nothing, so the step is refused."
            raise PermanentError(message)


def written_pieces(node: Node, key: str, graph: Graph) -> list[str | Placeholder]:
    """For validation: a setting cut at its templates, each with a value that is safe anywhere."""
    text = to_text(node.config.get(key))
    found = (
        Placeholder(each.start, each.end, 1, each.is_raw, each.written) for each, _ in references(text, graph)
    )
    return pieces(text, list(found))


def _escaping_problems(node: Node, graph: Graph, escapers: Mapping[str, Escaper]) -> Iterator[Problem]:
    """Templates that stand where no value at all can be escaped."""
    for key, escaper in escapers.items():
        cut = written_pieces(node, key, graph)
        try:
            if len(cut) > 1:
                escaper(cut)
        except TemplateError as error:
            yield Problem(Level.WARNING, "unescapable-template", str(error), node.id, field=f"config.{key}")


def choice_in(config: Mapping[str, Json], key: str) -> str:
    """A choice or a flag of a config that is not checked yet, in lower case."""
    return to_text(config.get(key)).strip().lower()


def lone_argument_problems(node: Node, graph: Graph, key: str = "arguments") -> Iterator[Problem]:
    """Only the author knows whether such a template is one value or a list of switches."""
    cut = written_pieces(node, key, graph)
    for value in lone_values(cut) if len(cut) > 1 else ():
        message = (
            f"{value.written} is passed as exactly one argument, even if it is empty or holds spaces. "
            "Put double quotes around it to confirm that, or add | raw if it holds several"
        )
        yield Problem(Level.WARNING, "unquoted-argument", message, node.id, field=f"config.{key}")
