"""What the trigger types share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pydantic import ValidationError

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.bus import DataBus
from workflows.definition.config import TriggerConfig, describe, shapes_of, without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import TemplateError, references, strings_in
from workflows.definition.values import Json


class WatchedTrigger(Activity, ABC):
    """A trigger that a watcher looks after. As a step it passes the event on, or else probes its source."""

    category = "trigger"
    has_open_outputs = True
    republishes = True

    event_input: ClassVar[str]
    """The input by which a run shows that it has this type's event."""

    source: ClassVar[str]
    """The dotted path of the class that watches it."""

    not_watched: ClassVar[tuple[str, ...]] = ()
    """The config keys that have no bearing on when it fires."""

    @abstractmethod
    def summary(self, config: Any) -> str:
        """What it waits for, in words. Everyone who may see the workflow sees this."""

    @abstractmethod
    def probe(self, config: Any, step: StepContext) -> Outcome: ...

    def reads_only(self, config: Any) -> bool:
        return True

    def run(self, config: Any, step: StepContext) -> Outcome:
        return Done(params=step.inputs) if self.event_input in step.inputs else self.probe(config, step)

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        data = {"targetMachineId": node.target, "credentialId": node.credential_id}
        for field, text in (*strings_in(self.watched_keys(node), "config"), *strings_in(data, "data")):
            for _, reference in references(text, graph):
                if reference.source != "globals":
                    message = f"{shorten(reference)} has no value before a run starts; only globals do"
                    yield Problem(Level.ERROR, "template-in-trigger", message, node.id, field=field)

    def watched_keys(self, node: Node) -> dict[str, Json]:
        ignored = {*shapes_of(TriggerConfig), *self.not_watched}
        config = without_blanks(self.Config, node.config)
        return {key: value for key, value in config.items() if key not in ignored}

    def settings_of(self, node: Node, graph: Graph, values: Mapping[str, str]) -> tuple[Any, str, str]:
        """The config, target and credential with the globals filled in. Raises ValueError."""
        config, shapes = self.watched_keys(node), shapes_of(self.Config)
        templated = {key: value for key, value in config.items() if not shapes[key].is_verbatim}
        try:
            expanded, *where = DataBus(graph, globals=values).expand(
                [templated, node.target, node.credential_id], node
            )
            target, credential_id = (str(each).strip() for each in where)
            return self.Config.model_validate(config | expanded), target, credential_id
        except TemplateError as error:
            raise ValueError(f"{error}. A trigger can read only globals that are not secret.") from None
        except ValidationError as failure:
            raise ValueError(f"Invalid settings: {describe(failure)}") from None
