"""What a workflow uses, and whether the person who answers for it may.

Publishing checks all that is written out, and the version remembers it as approved. Whatever else a run
turns out to use, through a template or a name that means something new, is checked then.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.db.models import Model

from nodepilot.core.errors import Forbidden, NotFound, Refusal
from nodepilot.core.models import User
from workflows.definition.catalog import Need, catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import shorten
from workflows.definition.templates import has_template, references, strings_in
from workflows.definition.values import Json, to_text
from workflows.models import GlobalVariable, Machine, Workflow
from workflows.models.machine import means_the_server
from workflows.resources.registry import kind_of, named_kinds
from workflows.rights import Level, Rights

_ANYTHING = "*"
_SERVER = "server"


@dataclass(frozen=True)
class Use:
    """Of a resource or a workflow. None stands for the server itself."""

    subject: Model | None

    @property
    def key(self) -> str:
        return _SERVER if self.subject is None else str(self.subject.pk)

    def is_allowed(self, rights: Rights) -> bool:
        if self.subject is None:
            return rights.may_run_on_server
        if isinstance(self.subject, Workflow):
            return rights.level(self.subject) >= Level.RUN
        return rights.may_use(self.subject)

    def describe(self, written: str = "") -> str:
        """As the definition names it, since the reader may not be allowed to know more."""
        if self.subject is None:
            return "run steps on the server itself"
        verb = "run" if isinstance(self.subject, Workflow) else "use"
        return f"{verb} the {self.subject._meta.verbose_name} '{shorten(written or self.subject)}'"


def approve(actor: User | None, graph: Graph, doing: str, only: Node | None = None) -> list[str]:
    """The keys of all that the graph, or `only` one node, is written to use.

    Refuses if the actor may not use one of them.
    """
    if actor is None:
        return [_ANYTHING]
    rights, secrets = (
        Rights(actor),
        {each.name.lower(): each for each in GlobalVariable.objects.filter(is_secret=True)},
    )
    nodes = list(_active_nodes(graph, [only] if only else graph.nodes))
    approved: set[str] = set()
    refused: dict[str, str] = {}
    for place, written, use in _written_uses(nodes, secrets):
        if use.is_allowed(rights):
            approved.add(use.key)
        else:
            refused.setdefault(use.key, f"{use.describe(written)} ({place})")
    if refused:
        raise Forbidden(
            f"To {doing}, you need the right to {'; and to '.join(refused.values())}.", "missing_right"
        )
    # A script can also read a secret as $name. One that its author may not use is simply not there.
    scripts = " ".join(to_text(node.config.get("script")) for _, node in nodes).lower()
    mentioned = secrets.keys() & set(re.findall(r"\w+", scripts))
    return sorted(approved | {str(secrets[name].pk) for name in mentioned if rights.may_use(secrets[name])})


class Authority:
    """What one run may use: what was approved, and what its publisher may use at this moment."""

    def __init__(self, user_id: UUID | None, approved: Iterable[str]) -> None:
        self._user_id = user_id
        self._approved = frozenset(approved)

    @classmethod
    def unlimited(cls) -> "Authority":
        return cls(None, [_ANYTHING])

    def has_approved(self, use: Use) -> bool:
        """Needs no database."""
        return _ANYTHING in self._approved or use.key in self._approved

    def find_workflow(self, name_or_id: str) -> Workflow:
        """The one that was approved wins, and then a published one, so that a namesake takes over no call."""
        with suppress(NotFound):
            approved = Workflow.objects.filter(pk__in=self._approved - {_ANYTHING, _SERVER})
            return approved.find(name_or_id)
        try:
            workflow = Workflow.objects.exclude(published_version=None).find(name_or_id)
        except NotFound:
            workflow = Workflow.objects.find(name_or_id)
        self.require(Use(workflow), name_or_id)
        return workflow

    def allows(self, use: Use) -> bool:
        return self.has_approved(use) or (self._rights is not None and use.is_allowed(self._rights))

    def require(self, use: Use, written: str = "") -> None:
        if self.allows(use):
            return
        who = f"{self._rights.user}, who answers for this version," if self._rights else "A deleted account"
        raise Forbidden(
            f"{who} is not allowed to {use.describe(written)}. Grant that, or publish it as someone who is."
        )

    @cached_property
    def _rights(self) -> Rights | None:
        user = User.objects.filter(pk=self._user_id).first() if self._user_id else None
        return Rights(user) if user else None


def _active_nodes(graph: Graph, nodes: Iterable[Node]) -> Iterator[tuple[Graph, Node]]:
    """With their lookups and the nodes of their bodies."""
    for node in nodes:
        if not node.disabled:
            yield from ((graph, each) for each in (node, node.lookup) if each and each.type in catalog)
            if body := graph.bodies.get(node.index):
                yield from _active_nodes(body, body.nodes)


def _written_uses(
    nodes: Iterable[tuple[Graph, Node]], secrets: dict[str, GlobalVariable]
) -> Iterator[tuple[str, str, Use]]:
    looked_up: dict[Need, list[tuple[str, Use]]] = {}
    for graph, node in nodes:
        place = f"node '{shorten(node.id)}'"
        for need in _needs(node):
            if need not in looked_up:
                looked_up[need] = list(_uses_of(need))
            yield from ((place, written, use) for written, use in looked_up[need])
        config = {key: value for key, value in node.config.items() if key != catalog[node.type].body_key}
        yield from _secret_uses([config, node.target, node.credential_id], graph, secrets, place)
        for edge in graph.incoming[node.index]:
            yield from _secret_uses(edge.expression, graph, secrets, f"edge '{shorten(edge.id)}'")


def _needs(node: Node) -> Iterator[Need]:
    node_type = catalog[node.type]
    if node_type.touches_target(node):
        yield Need("target", node.target, node.credential_id)
    yield from node_type.needs(node)


def _uses_of(need: Need) -> Iterator[tuple[str, Use]]:
    kind = named_kinds().get(need.kind)
    if need.kind == "target":
        yield from _target_uses(need)
    elif not need.written or has_template(need.written):
        return
    elif need.kind == "workflow":
        with suppress(Refusal):
            yield need.written, Use(Workflow.objects.find(need.written))
    elif kind and kind.is_grantable and (resource := kind.find(need.written)):
        yield need.written, Use(resource)


def _target_uses(need: Need) -> Iterator[tuple[str, Use]]:
    target, credential_id = need.written, need.credential_id
    if not target:
        yield "", Use(None)
        return
    yield from _uses_of(Need("credential", credential_id))
    machine = None if has_template(target) else kind_of(Machine).find(target)
    default = machine.default_credential if machine and not credential_id else None
    if means_the_server(machine.hostname if machine else target, bool(credential_id or default)):
        yield "", Use(None)
    elif machine:
        yield target, Use(machine)
        if default:
            yield "", Use(default)


def _secret_uses(
    value: Json, graph: Graph, secrets: dict[str, GlobalVariable], place: str
) -> Iterator[tuple[str, str, Use]]:
    names = [
        reference.name
        for _, text in strings_in(value, "")
        for _, reference in references(text, graph)
        if reference.source == "globals"
    ]
    for name in (*names, *_global_operands(value)) if secrets else ():
        if secret := secrets.get(name.lower()):
            yield place, name, Use(secret)


def _global_operands(value: Json) -> Iterator[str]:
    """The globals that condition trees read."""
    if isinstance(value, dict):
        if to_text(value.get("source")).lower() == "global":
            yield to_text(value.get("name"))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _global_operands(item)
