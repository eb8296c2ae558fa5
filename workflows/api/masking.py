"""A definition for callers who cannot edit: the drawing stays, and every other value is masked.

The keys that stay are listed, not those that go, since a definition keeps unknown keys too.
"""

from collections.abc import Callable, Mapping

from nodepilot.core.redaction import MASK
from workflows.definition.values import Json, compact
from workflows.models import WorkflowVersion
from workflows.portability.masking import Masker

_Rules = Mapping[str, Callable[[Json], Json]]


def definition_without_secrets(version: WorkflowVersion, masker: Masker, *, with_configs: bool) -> str:
    """For the history, which would otherwise keep showing a password long after it was taken out."""
    masked = masker.definition(version.definition)
    if with_configs and masked == version.definition:
        return version.definition_json
    return compact(masked if with_configs else mask_definition(masked))


def mask_definition(definition: Json) -> Json:
    return _apply(_DEFINITION, definition)


def _apply(rules: _Rules, value: Json) -> Json:
    """To an object, or to each object of an array."""
    if isinstance(value, list):
        return [_apply(rules, item) for item in value]
    if isinstance(value, dict):
        return {key: rules.get(key, _mask)(item) for key, item in value.items()}
    return _mask(value)


def _mask(value: Json) -> Json:
    return None if value is None else MASK


def _kept(*keys: str) -> _Rules:
    return dict.fromkeys(keys, lambda value: value)


def _condition(value: Json) -> Json:
    return _apply(_CONDITION, value)


def _body(value: Json) -> Json:
    """A loop's inline body is a drawing too."""
    return mask_definition(value) if isinstance(value, dict) and "nodes" in value else _mask(value)


_CONDITION: _Rules = {
    **_kept("type", "op", "kind", "source", "name", "stepId", "field", "paramName", "path"),
    **dict.fromkeys(("left", "right", "child", "children"), _condition),
}
_NODE_DATA: _Rules = {
    **_kept("activityType", "label", "outputVariable", "targetMachineId", "credentialId"),
    **_kept("disabled", "breakpoint", "join", "text", "fontSize", "color", "collapsed", "expandedSize"),
    "config": lambda config: _apply({"inline": _body}, config),
}
_EDGE_DATA: _Rules = {
    **_kept("label", "disabled", "condition", "controlPoints"),
    "conditionExpression": _condition,
}
_NODE: _Rules = {
    **_kept("id", "type", "position", "style", "parentId"),
    "data": lambda data: _apply(_NODE_DATA, data),
}
_EDGE: _Rules = {
    **_kept("id", "type", "source", "target", "sourceHandle", "targetHandle"),
    "data": lambda data: _apply(_EDGE_DATA, data),
}
_DEFINITION: _Rules = {
    "nodes": lambda nodes: _apply(_NODE, nodes),
    "edges": lambda edges: _apply(_EDGE, edges),
}
