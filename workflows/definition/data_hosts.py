"""Tells a host that the author chose, in words or through a global, from one that a run's data chooses."""

import re
from collections.abc import Iterator

from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import references
from workflows.definition.values import to_text

_WITH_HOST = re.compile(r"\s*https?://[^/?#]+[/?#]|\s*https?://[^/?#:@]+:\Z|\s*\{\{", re.IGNORECASE)


def before_data(text: str, graph: Graph) -> str:
    """The text up to its first template that is not a global."""
    starts = (each.start for each, reference in references(text, graph) if reference.source != "globals")
    return text[: next(starts, None)]


def check_data_hosts(node: Node, graph: Graph) -> Iterator[Problem]:
    """Whether the host will be registered or match a pattern only shows in the run."""
    field = ""
    if node.type == "restApi":
        url = to_text(node.config.get("url"))
        start = before_data(url, graph)
        if to_text(node.config.get("credentialId")).strip() and start != url and not _WITH_HOST.match(start):
            field = "config.url"
    elif node.credential_id and before_data(node.target, graph) != node.target:
        field = "data.targetMachineId"
    if field:
        message = (
            "takes its host from the run's data, so the step fails unless that is a registered machine "
            "or matches one of the credential's host patterns"
        )
        yield Problem(Level.WARNING, "host-from-data", message, node.id, field=field)
