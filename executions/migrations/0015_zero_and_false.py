"""Types the zeros and booleans that were stored as text, since `if ($x)` holds for "0" and for "false"."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from django.db import migrations

from nodepilot.core.crypto import Undecryptable, seal, unseal
from workflows.definition.values import compact, parse

_earlier = import_module("executions.migrations.0012_text_values")
_MEANT_AS_TEXT = "(Trigger|generateText|^log)$"
_ZERO = re.compile(r"0(\.0{1,27})?")
_WORDS = {"true": True, "false": False}
# "0" + "171" is a phone number, and a boolean has no .Trim().
_USED_AS_TEXT = re.compile(r"""\b(\w++)['"\]}]*+(?:\s*+\+(?!\+|=?\s*\d)|\.(?!tostring)\w+\(|\.length\b)""")


def _names_by_script(definition_json: str) -> list[tuple[str, set[str]]]:
    """Each script's id, and the names that it may test."""
    configs = (
        (node["id"], node["data"].get("config")) for node in _earlier._nodes_in(parse(definition_json))
    )
    scripts = ((id, str(each.get("script", "")).lower()) for id, each in configs if isinstance(each, dict))
    return [
        (id, {*re.findall(r"\w+", text)} - {*_USED_AS_TEXT.findall(text)}) for id, text in scripts if text
    ]


def _typed(values: Any, names: Collection[str], step_type: str) -> Any:
    def read(name: str, text: str) -> Any:
        if name.lower() in names and _ZERO.fullmatch(text):
            return parse(text)
        # A script wrote its booleans with a capital, so its "false" was text.
        if name.lower() in names and step_type != "runScript":
            return _WORDS.get(text.lower(), text)
        return _earlier._BOOLEANS.get(text, text) if step_type == "forEach" else text

    if not isinstance(values, dict):
        return values
    return {name: read(name, value) if isinstance(value, str) else value for name, value in values.items()}


def _typed_result(result: Any, names: Collection[str], step_type: str) -> Any:
    typed = result | {"params": _typed(result["params"], names, step_type)}
    if step_type == "forEach" and isinstance(result.get("data"), list):
        typed["data"] = [_typed(returned, names, step_type) for returned in result["data"]]
    if step_type == "startWorkflow" and "data" in result:
        typed["data"] = _typed(result["data"], names, step_type)
    return typed


def _change(row: Any, plain: str, change: Callable[[Any], Any]) -> None:
    if (text := getattr(row, plain)) and (changed := change(before := parse(text))) != before:
        setattr(row, plain, compact(changed))
        row.save(update_fields=[plain])


def _change_sealed(row: Any, sealed: str, change: Callable[[Any], Any]) -> None:
    with suppress(Undecryptable):
        content = unseal(getattr(row, sealed)) if getattr(row, sealed) else None
        if content and (changed := change(content["value"])) != content["value"]:
            setattr(row, sealed, seal(content | {"value": changed}))
            row.save(update_fields=[sealed])


def type_results(apps: Any, schema_editor: Any) -> None:
    """In the runs that go on or can be retried, in what their children returned, and in once-keys."""
    runs, steps, keys = (
        apps.get_model("executions", name).objects for name in ("Execution", "Step", "OnceKey")
    )
    versions = apps.get_model("workflows", "WorkflowVersion").objects
    scripts_of = cache(lambda pk: _names_by_script(versions.get(pk=pk).definition_json))
    version_of = cache(lambda pk: runs.values_list("version", flat=True).get(pk=pk))

    @cache
    def read_by_others(version: Any, node_id: str) -> set[str]:
        return {name for id, names in scripts_of(version) if id != node_id for name in names}

    steps = steps.exclude(execution__outcome="ok").exclude(params_json="").exclude(type__regex=_MEANT_AS_TEXT)
    for step in _earlier._rows(steps, "execution", "node_id", "type", "params_json", "sealed_result"):
        known = {"names": read_by_others(version_of(step.execution_id), step.node_id), "step_type": step.type}
        _change(step, "params_json", partial(_typed, **known))
        _change_sealed(step, "sealed_result", partial(_typed_result, **known))

    children = runs.filter(parent__isnull=False).exclude(parent__outcome="ok").exclude(return_json="")
    for child in _earlier._rows(children, "parent", "return_json", "sealed_return"):
        change = partial(_typed, names=read_by_others(version_of(child.parent_id), ""), step_type="forEach")
        _change(child, "return_json", change)
        _change_sealed(child, "sealed_return", change)

    keys = keys.exclude(sealed_result="")
    for version in versions.filter(pk__in=keys.values("workflow__published_version")):
        for node in _earlier._nodes_in(parse(version.definition_json)):
            step_type = str(node["data"].get("activityType") or node.get("type"))
            if not re.search(_MEANT_AS_TEXT, step_type):
                names = read_by_others(version.pk, node["id"])
                own = keys.filter(workflow=version.workflow_id, node_id=node["id"])
                for key in _earlier._rows(own, "sealed_result"):
                    _change_sealed(
                        key, "sealed_result", partial(_typed_result, names=names, step_type=step_type)
                    )


class Migration(migrations.Migration):
    dependencies = [("executions", "0014_named_secrets")]

    operations = [migrations.RunPython(type_results, migrations.RunPython.noop)]
