"""The read-only activity in `config.once.lookup`, as a node that stands where its step does."""

from dataclasses import replace

from workflows.definition.graph import Node
from workflows.definition.values import to_text


def lookup_of(node: Node) -> Node | None:
    """It runs on its step's machine, unless it names another."""
    once = node.config.get("once")
    lookup = once.get("lookup") if isinstance(once, dict) else None
    if not isinstance(lookup, dict) or not to_text(lookup.get("activityType")):
        return None
    config = lookup.get("config")
    return replace(
        node,
        type=to_text(lookup["activityType"]),
        config={key: value for key, value in config.items() if key != "once"}
        if isinstance(config, dict)
        else {},
        target=to_text(lookup.get("targetMachineId")).strip() or node.target,
        credential_id=to_text(lookup.get("credentialId")).strip() or node.credential_id,
    )
