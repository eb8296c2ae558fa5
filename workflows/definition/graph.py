"""A definition as a graph of steps. Nodes are known by their index in `Graph.nodes`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from workflows.definition.values import Json, to_text


@dataclass(frozen=True, eq=False)
class Node:
    index: int
    id: str
    type: str
    label: str
    alias: str
    config: Mapping[str, Json]
    target: str
    credential_id: str
    disabled: bool
    join: str
    """`any`, `all`, or empty if it is not set, which runs like `all`."""
    is_trigger: bool
    pauses: bool = False
    """It has a breakpoint."""
    pause_condition: str = ""

    @property
    def lookup(self) -> "Node | None":
        """The activity in `config.once.lookup`. It runs on this step's machine, unless it names another."""
        once = self.config.get("once")
        lookup = once.get("lookup") if isinstance(once, dict) else None
        if not isinstance(lookup, dict) or not to_text(lookup.get("activityType")):
            return None
        config = lookup["config"] if isinstance(lookup.get("config"), dict) else {}
        return replace(
            self,
            type=to_text(lookup["activityType"]),
            config={key: value for key, value in config.items() if key != "once"},
            target=to_text(lookup.get("targetMachineId")).strip() or self.target,
            credential_id=to_text(lookup.get("credentialId")).strip() or self.credential_id,
        )


@dataclass(frozen=True, eq=False)
class Edge:
    id: str
    source: int
    target: int
    disabled: bool
    shortcut: Json
    expression: Json


class Graph:
    """A workflow's steps and edges. It is immutable, so one instance serves every run of a version."""

    def __init__(
        self, nodes: Sequence[Node], edges: Sequence[Edge], around: "tuple[Graph, Node] | None" = None
    ) -> None:
        """`around` is the loop whose inline body this is, and the graph that holds the loop."""
        self.around = around
        self.bodies: dict[int, Graph] = {}
        self.nodes = nodes
        self.edges = edges
        self.roots = [node.index for node in nodes if node.is_trigger and not node.disabled]
        if around and not any(node.is_trigger for node in nodes):
            led_to = {edge.target for edge in edges}
            self.roots = [node.index for node in nodes if not (node.disabled or node.index in led_to)]
        self.incoming: list[list[Edge]] = [[] for _ in nodes]
        self.outgoing: list[list[Edge]] = [[] for _ in nodes]
        for edge in edges:
            source, target = nodes[edge.source], nodes[edge.target]
            # A trigger is always a root, so nothing leads into it.
            if not (edge.disabled or source.disabled or target.disabled or target.is_trigger):
                self.outgoing[edge.source].append(edge)
                self.incoming[edge.target].append(edge)
        self._by_name: dict[str, list[Node]] = {}
        self._by_folded_name: dict[str, list[Node]] = {}
        names = [(node.id, node) for node in nodes]
        names += [(node.alias, node) for node in nodes if node.alias not in ("", node.id)]
        for name, node in names:
            self._by_name.setdefault(name, []).append(node)
            self._by_folded_name.setdefault(name.casefold(), []).append(node)

    def named(self, name: str) -> Sequence[Node]:
        """The nodes with this id or alias, ids first. Case is ignored unless there is an exact match."""
        return self._by_name.get(name) or self._by_folded_name.get(name.casefold(), ())

    def knows(self, name: str) -> bool:
        """Whether a step here, or in a graph around this one, has that id or alias."""
        return bool(self.named(name)) or (self.around is not None and self.around[0].knows(name))

    def node(self, node_id: str) -> Node | None:
        return next((node for node in self.named(node_id) if node.id == node_id), None)

    def at(self, loops: Sequence[str]) -> "Graph":
        """The body that these loop ids lead to. Raises KeyError if they lead nowhere."""
        graph = self
        for loop_id in loops:
            loop = graph.node(loop_id)
            graph = graph.bodies[loop.index if loop else -1]
        return graph

    @property
    def loops(self) -> list[str]:
        """The opposite of `at`."""
        return [*self.around[0].loops, self.around[1].id] if self.around else []

    def with_bodies(self) -> Iterator["Graph"]:
        """This graph and every body in it, at any depth."""
        yield self
        for body in self.bodies.values():
            yield from body.with_bodies()

    @property
    def manual_triggers(self) -> list[Node]:
        """The enabled ones."""
        return [self.nodes[index] for index in self.roots if self.nodes[index].type == "manualTrigger"]

    def is_ancestor(self, earlier: Node, later: Node) -> bool:
        return bool(self._ancestor_bits[later.index] >> earlier.index & 1)

    def is_reachable(self, node: Node) -> bool:
        """A node behind a disabled step is not, and so never runs."""
        return any(root == node.index or self.is_ancestor(self.nodes[root], node) for root in self.roots)

    def ancestors(self, node: Node) -> Iterator[Node]:
        bits = self._ancestor_bits[node.index]
        while bits:
            lowest = bits & -bits
            yield self.nodes[lowest.bit_length() - 1]
            bits ^= lowest

    @cached_property
    def sources_first(self) -> list[int]:
        """Every node, after its ancestors unless they are on a cycle with it."""
        return [index for component in self._components() for index in component]

    @cached_property
    def on_cycle(self) -> frozenset[int]:
        return frozenset(node.index for node in self.nodes if self.is_ancestor(node, node))

    @cached_property
    def _ancestor_bits(self) -> list[int]:
        bits = [0] * len(self.nodes)
        for component in self._components():
            shared = 0
            for index in component:
                for edge in self.incoming[index]:
                    shared |= bits[edge.source] | 1 << edge.source
            for index in component:
                bits[index] = shared
        return bits

    def _components(self) -> Iterator[list[int]]:
        """Strongly connected components, sources first (Kosaraju, without recursion)."""
        finished = []
        seen = [False] * len(self.nodes)
        for start in range(len(self.nodes)):
            stack = [] if seen[start] else [(start, iter(self.outgoing[start]))]
            seen[start] = True
            while stack:
                target = next((edge.target for edge in stack[-1][1] if not seen[edge.target]), None)
                if target is None:
                    finished.append(stack.pop()[0])
                else:
                    seen[target] = True
                    stack.append((target, iter(self.outgoing[target])))
        placed = [False] * len(self.nodes)
        for start in reversed(finished):
            if placed[start]:
                continue
            placed[start] = True
            component = [start]
            for index in component:
                for edge in self.incoming[index]:
                    if not placed[edge.source]:
                        placed[edge.source] = True
                        component.append(edge.source)
            yield component
