"""The node types that this installation knows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from workflows.definition.config import NodeConfig
from workflows.definition.mentions import Mention
from workflows.definition.picks import picked_in
from workflows.definition.problems import Problem
from workflows.definition.templates import Escaper, Reference
from workflows.definition.values import Json

if TYPE_CHECKING:
    from workflows.definition.graph import Graph, Node

OutputType = Literal["string", "number", "boolean", "list", "object", "any"]


@dataclass(frozen=True)
class Need:
    """Something that a config names, and that takes a right to use. An empty `target` is the server."""

    kind: str
    """As in a `Pick` hint, or `target`."""
    written: str
    credential_id: str = ""
    """For a target: the credential to log on with."""


class Manner(StrEnum):
    """What besides its text decides the meaning of a name in a config."""

    PLAIN = ""
    TEMPLATE = "template"
    """Only a run can tell what it names."""
    EXACT = "exact"
    """Its case matters."""
    SHORT_NAME = "shortName"
    """A script's variable, which is a global if there is one of that name."""
    CONTESTED = "contested"
    """A short name that an input or an earlier step supplies, so that a global makes it ambiguous."""
    OWN_CREDENTIAL = "ownCredential"
    """A target whose default credential is not used."""


class NodeType:
    """What validation, forms and reference pages need to know. The docstring is the type's description."""

    name: ClassVar[str]
    label: ClassVar[str] = ""
    """What people call it, if that is not its name spelled out."""

    icon: ClassVar[str] = ""
    """The name of an icon at lucide.dev, such as `clock`. Empty takes its category's."""

    category: ClassVar[Literal["trigger", "action", "controlFlow", "logic"]] = "action"
    scope: ClassVar[Literal["local", "remote", "hybrid"]] = "local"
    Config: ClassVar[type[NodeConfig]] = NodeConfig

    outputs: ClassVar[Mapping[str, str]] = {}
    """The params that it always declares, with what each holds."""

    output_types: ClassVar[Mapping[str, OutputType]] = {}
    """The types of those that are not text."""

    has_open_outputs: ClassVar[bool] = False
    """It also publishes params whose names are only known at run time."""

    republishes: ClassVar[bool] = False
    """Its params only pass on the run's inputs or the params of earlier steps."""

    workflow_key: ClassVar[str | None] = None
    """The `Pick("workflow")` key whose workflow it runs as a child."""

    body_key: ClassVar[str | None] = None
    """The config key that may hold a graph of its own."""

    def reads_only(self, config: Any) -> bool:
        """Whether running this config changes nothing outside, so that it may be repeated after a crash."""
        return False

    def touches_target(self, node: "Node") -> bool:
        """Whether the step works on its target, or on the server if it has none. Either takes a right."""
        return self.scope != "local"

    def needs(self, node: "Node") -> Iterable[Need]:
        """What it uses besides the node's own target: what its `Pick` fields name. They may be invalid."""
        return (Need(kind, written) for kind, written in picked_in(self.Config, node.config))

    def input_defaults(self, node: "Node") -> Mapping[str, Json]:
        """The run inputs that this trigger supplies when the caller leaves them out."""
        return {}

    def reads(self, node: "Node", graph: "Graph") -> Iterable[tuple[str, Reference]]:
        """What it reads other than through templates, each with its field. The config may be invalid."""
        return ()

    def mentions(self, node: "Node", graph: "Graph") -> Iterable[Mention]:
        """Where its config names what it reads other than in templates, so that renames reach it."""
        return ()

    def param_names(self, node: "Node") -> Iterable[str]:
        """The params of its own that it is seen to publish."""
        return () if self.republishes else self.outputs

    def case_names(self, node: "Node") -> Iterable[str]:
        """The values that its param `case` can have."""
        return ()

    def globals_read(self, node: "Node", graph: "Graph") -> Iterable[tuple[str, str, Manner]]:
        """For "Used by": the field and name of each global that it may read other than through templates."""
        found = self.reads(node, graph)
        return ((field, each.name, Manner.PLAIN) for field, each in found if each.source == "globals")

    def without_comments(self, config: Mapping[str, Json]) -> Mapping[str, Json]:
        """The config without the text in which templates need no value. It may be invalid."""
        return config

    def body_inputs(self, node: "Node") -> Iterable[str]:
        """The names of the inputs that it gives to the graph under `body_key`, the item's first."""
        return ()

    def passed_inputs(self, node: "Node") -> Iterable[str]:
        """The names of the inputs that it gives to the workflow under `workflow_key`."""
        return self.body_inputs(node)

    def supplies_input(self, node: "Node", name: str) -> bool:
        """Whether this trigger gives a run an input of that name."""
        return name.casefold() in map(str.casefold, self.outputs)

    def param_types(self, node: "Node") -> Mapping[str, str]:
        """`output_types`, and those that the node itself declares."""
        return self.output_types

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        """For the keys whose text has a syntax, such as a URL: how values are put into it.

        The config is not checked yet. In a run its templates are expanded, in validation they are not.
        """
        return {}

    def check(self, node: "Node", graph: "Graph") -> Iterable[Problem]:
        """Problems that the config model cannot see. The config is as written, and may be invalid."""
        return ()


Registered = TypeVar("Registered", bound=type[NodeType])


class Catalog(dict[str, NodeType]):
    def __init__(self, types: Iterable[NodeType] = ()) -> None:
        super().__init__((node_type.name, node_type) for node_type in types)

    def register(self, node_type: Registered) -> Registered:
        """A class decorator."""
        if node_type.name in self:
            raise ValueError(f"The node type '{node_type.name}' is registered twice.")
        self[node_type.name] = node_type()
        return node_type

    def body_key(self, name: str) -> str | None:
        """Also for a type that is not installed."""
        return self[name].body_key if name in self else None


catalog = Catalog()
