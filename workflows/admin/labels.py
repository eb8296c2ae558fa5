"""Node types and their fields, named as the designer names them (designer/src/forms/words.ts)."""

import re
from typing import Any, get_args

from pydantic import WithJsonSchema
from pydantic.fields import FieldInfo

from workflows.definition.catalog import catalog
from workflows.definition.config import Settings
from workflows.definition.hints import Pick

WITHIN = " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} "
_SPELLINGS = {
    word.lower(): word
    for word in re.findall(
        r"\w+",
        "AI API CC BCC CRLF HTML HTTP ID JSON LF LLM MB MCP REST SMTP SQL SSL TLS URL WMI WQL XML XPath",
    )
}
_UNITS = ("seconds", "minutes", "ms", "MB")
_OF_EVERY_NODE = {
    "activityType": "Type",
    "targetMachineId": "Target machine",
    "credentialId": "Credential",
    "outputVariable": "Output variable",
    "condition": "Condition",
    "conditionExpression": "Condition",
}


def type_label(name: str) -> str:
    """A type that we lack stays as it was written."""
    return _phrase(_words(name)) if name in catalog else name


def field_label(path: str, type_name: str) -> str:
    """For a path such as `config.cases[0].name`. From the first unknown key on, it stays as written."""
    rest = path.removeprefix("data.")
    if not rest.startswith("config."):
        return _OF_EVERY_NODE.get(rest.partition(".")[0], rest)
    labels, rest = [], rest.removeprefix("config.")
    fields = _fields_in(catalog[type_name].Config) if type_name in catalog else {}
    while (part := re.fullmatch(r"(\w+)(?:\[(\d{1,9})\])?(?:\.(.+))?", rest)) and part[1] in fields:
        key, index, rest = part.groups("")
        labels.append(_label(key, fields[key]) + (f" {int(index) + 1}" if index else ""))
        fields = _fields_in(fields[key].annotation)
    return WITHIN.join(filter(None, [*labels, rest]))


def _fields_in(annotation: Any) -> dict[str, FieldInfo]:
    if isinstance(annotation, WithJsonSchema):
        properties = (annotation.json_schema or {}).get("properties", {})
        return {key: FieldInfo(title=each.get("title")) for key, each in properties.items()}
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return {info.alias or name: info for name, info in annotation.model_fields.items()}
    return {key: info for each in get_args(annotation) for key, info in _fields_in(each).items()}


def _label(key: str, info: FieldInfo) -> str:
    if info.title:
        return info.title
    is_picker = any(isinstance(each, Pick) for each in info.metadata)
    *words, last = _words(re.sub(r"(?:NameOrId|Id|Ref)(s?)$", r"\1", key) if is_picker else key)
    return _phrase([*words, f"({last})" if words and last in _UNITS else last])


def _words(name: str) -> list[str]:
    return [
        _SPELLINGS.get(word, word) for word in re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower().split()
    ]


def _phrase(words: list[str]) -> str:
    text = " ".join(words)
    return text[:1].upper() + text[1:]
