"""What people call node types, their fields and their choices. Pages and the designer read it from here."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from workflows.definition.catalog import NodeType, catalog

Schema = dict[str, Any]

WITHIN = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "
_CAPITALS = "AI API CC BCC CRLF HTML HTTP ID JSON LF LLM MB MCP REST SMTP SQL SSL TLS URL WMI WQL XML"
_SPELLINGS = {word.lower(): word for word in [*_CAPITALS.split(), "PowerShell", "SQLite", "XPath"]}
_SPELLINGS["sqlserver"] = "SQL Server"
_CAMEL_CASE = re.compile("[a-z]+([A-Z][a-z]+)*")
_UNITS = ("seconds", "minutes", "ms", "MB")
_ICONS = {"trigger": "zap", "controlFlow": "split", "logic": "logs", "action": "box"}
_OUTSIDE_CONFIG = {
    "activityType": "Type",
    "targetMachineId": "Target machine",
    "credentialId": "Credential",
    "outputVariable": "Output variable",
    "condition": "Condition",
    "conditionExpression": "Condition",
}


def type_label(name: str) -> str:
    """A type that we lack stays as it was written."""
    return catalog[name].label or _phrase(_words(name)) if name in catalog else name


def trigger_label(name: str) -> str:
    """For lists in which all are triggers: "File watcher"."""
    return type_label(name).removesuffix(" trigger")


def field_label(path: str, type_name: str) -> str:
    """For a path such as `config.cases[0].name`. From the first unknown key on, it stays as written."""
    rest = path.removeprefix("data.")
    if not rest.startswith("config."):
        return _OUTSIDE_CONFIG.get(rest.partition(".")[0], rest)
    labels, rest = [], rest.removeprefix("config.")
    root = config_schema(catalog[type_name]) if type_name in catalog else {}
    fields = root.get("properties", {})
    while (part := re.fullmatch(r"(\w+)(?:\[(\d{1,9})\])?(?:\.(.+))?", rest)) and part[1] in fields:
        key, index, rest = part.groups("")
        labels.append(fields[key]["title"] + (f" {int(index) + 1}" if index else ""))
        fields = _fields_in(fields[key], root)
    return WITHIN.join(filter(None, [*labels, rest]))


@cache
def config_schema(node_type: NodeType) -> Schema:
    """The config's JSON Schema, in which the type and each field have a `title`.

    It also has the type's `x-icon`, and `x-labels` wherever there are choices or a picker.
    """
    schema = node_type.Config.model_json_schema(schema_generator=_OnlyGivenTitles)
    for each in (schema, *schema.get("$defs", {}).values()):
        _add_labels(each)
    icon = node_type.icon or _ICONS[node_type.category]
    return schema | {"title": type_label(node_type.name), "x-icon": icon}


class _OnlyGivenTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """Pydantic would make up titles such as "Timeoutseconds"."""
        return False


def _add_labels(schema: Schema) -> None:
    for key, field in schema.get("properties", {}).items():
        is_picker = any("x-pick" in each for each in (field, *field.get("anyOf", ())))
        field.setdefault("title", _key_label(key, is_picker))
        _add_labels(field)
    for part in _parts(schema):
        _add_labels(part)
    names = [*schema.get("enum", ()), schema.get("const", ""), schema.get("x-pick", "")]
    # Only camelCase is spelled out: `SHA256` and `files_read` are names.
    if labels := {name: _phrase(_words(name)) for name in map(str, names) if _CAMEL_CASE.fullmatch(name)}:
        schema["x-labels"] = labels | schema.get("x-labels", {})


def _parts(schema: Schema) -> Iterator[Schema]:
    """The schemas of its alternatives and its items."""
    inner = (schema.get("items"), schema.get("additionalProperties"))
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *inner):
        if isinstance(part, dict):
            yield part


def _fields_in(schema: Schema, root: Schema) -> Schema:
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    inner = {key: field for part in _parts(schema) for key, field in _fields_in(part, root).items()}
    return {**inner, **schema.get("properties", {})}


def _key_label(key: str, is_picker: bool) -> str:
    # A picker shows names, so its label leaves out that it stores an id.
    *words, last = _words(re.sub(r"(?:NameOrId|Id|Ref)(s?)$", r"\1", key) if is_picker else key) or [key]
    return _phrase([*words, f"({last})" if words and last in _UNITS else last])


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name)
    return [_SPELLINGS.get(word, word) for word in spaced.lower().split()]


def _phrase(words: list[str]) -> str:
    text = " ".join(words)
    return text[:1].upper() + text[1:]
