"""The base classes of trigger types."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, ClassVar, NamedTuple
from uuid import UUID

from pydantic import ValidationError

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.bus import DataBus
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig, describe, shapes_of, without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import TemplateError, references, strings_in
from workflows.definition.values import Json


class HowToCall(NamedTuple):
    method: str
    url: str
    samples: Mapping[str, str]
    """Commands by their shell. They take any secret from the environment variable `SECRET`."""


class Trigger(Activity):
    """A node type that starts runs. One that is called, such as a webhook, lists its routes in `api.py`."""

    category = "trigger"
    has_open_outputs = True
    republishes = True

    chores: ClassVar[tuple[str, ...]] = ()
    """The dotted paths of short functions that housekeeping calls each minute."""

    depends_on: ClassVar[tuple[str, ...]] = ()
    """The models that its settings can name, as `app.Model`. A change to one configures its sources again."""

    def reads_only(self, config: Any) -> bool:
        return True

    def how_to_call(self, node: Node, workflow_id: UUID, api_url: str) -> HowToCall | None:
        """For the page of a trigger that is called. Only the workflow's editors see it."""
        return None


class WatchedTrigger(Trigger, ABC):
    """A trigger that a watcher looks after. As a step it passes the event on, or else probes its source."""

    event_input: ClassVar[str]
    """The input by which a run shows that it has this type's event."""

    source: ClassVar[str]
    """The dotted path of the `triggers.watching.source.Source` that watches it."""

    not_watched: ClassVar[tuple[str, ...]] = ()
    """The config keys that have no bearing on when it fires."""

    is_timed: ClassVar[bool] = False
    """It fires at times that are known in advance: those of `times_after`."""

    @abstractmethod
    def summary(self, config: Any) -> str:
        """What it waits for, in words. Editors see this, and of a timed trigger all who see its workflow."""

    @abstractmethod
    def probe(self, config: Any, step: StepContext) -> Outcome: ...

    def times_after(self, config: Any, moment: datetime) -> Iterator[datetime]:
        """When a timed trigger will fire. Raises ValueError or LookupError if its settings are of no use."""
        return iter(())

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


def timed_types() -> list[str]:
    return [name for name, each in catalog.items() if isinstance(each, WatchedTrigger) and each.is_timed]
