"""Prepares what was stored while values were text, and while generated passwords were not masked."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from django.db import migrations, models
from django.db.models import Q

from nodepilot.core.crypto import Undecryptable, seal, unseal
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE, is_secret_name
from workflows.definition.values import compact, parse

_LIVE = ("Pending", "Running", "Paused")
_CARRY_VARIABLES = ("runScript", "startWorkflow", "junction")
_BOOLEANS = {"True": True, "False": False}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,27})(\.\d{1,27})?")
# "9" -gt 10 holds, and "9" + 1 is "91".
_COMPUTED_WITH = re.compile(r"(?:\$|\.param\.)(\w+)[\s}]*(?:-[gl][te]\b|[+*]=?\s*\d)")


def _numbers_in(definition_json: str) -> set[str]:
    """The variables that a script takes for numbers. Any other digits may be a postcode."""
    return set(_COMPUTED_WITH.findall(definition_json.lower()))


def _typed(params: dict[str, Any], numbers: set[str]) -> dict[str, Any]:
    def read(name: str, text: str) -> Any:
        return (
            parse(text) if name.lower() in numbers and _NUMBER.fullmatch(text) else _BOOLEANS.get(text, text)
        )

    return {name: read(name, value) if isinstance(value, str) else value for name, value in params.items()}


def _secrets_in(params: dict[str, Any], step_type: str, config: dict[str, Any], names: list[Any]) -> set[str]:
    if step_type == "generateText":
        is_password = str(config.get("mode")).strip().lower() == "password"
        is_named = any(is_secret_name(str(name)) for name in names)
        return {params["text"]} if "text" in params and (is_password or is_named) else set()
    named = (value for name, value in params.items() if is_secret_name(name) and isinstance(value, str))
    return {value for value in named if len(value.strip()) >= SHORTEST_MASKED_EVERYWHERE}


def _nodes_in(value: Any) -> Iterator[dict[str, Any]]:
    """Also those of loop bodies."""
    if isinstance(value, dict) and "id" in value and isinstance(value.get("data"), dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _nodes_in(item)


def _rows(table: Any, *columns: str) -> Iterator[Any]:
    """In batches by id, since rows are written meanwhile."""
    ids = list(table.order_by().values_list("pk", flat=True))
    for start in range(0, len(ids), 200):
        yield from table.model.objects.filter(pk__in=ids[start : start + 200]).order_by().only(*columns)


def mark_runs_and_keys(apps: Any, schema_editor: Any) -> None:
    apps.get_model("executions", "Execution").objects.filter(status__in=_LIVE).update(predates_types=True)
    apps.get_model("executions", "OnceKey").objects.update(predates_types=True)


def type_variables(apps: Any, schema_editor: Any) -> None:
    """In the runs that go on, or that a retry can carry on from."""
    versions = apps.get_model("workflows", "WorkflowVersion").objects
    runs = apps.get_model("executions", "Execution").objects
    numbers_of = cache(lambda pk: _numbers_in(versions.get(pk=pk).definition_json))
    steps = apps.get_model("executions", "Step").objects.filter(type__in=_CARRY_VARIABLES)
    steps = steps.exclude(execution__outcome="ok").exclude(params_json="")
    for step in _rows(steps, "execution", "params_json", "sealed_result"):
        numbers = numbers_of(runs.values_list("version", flat=True).get(pk=step.execution_id))
        with suppress(Undecryptable):
            if step.sealed_result:
                content = unseal(step.sealed_result)
                content["value"]["params"] = _typed(content["value"]["params"], numbers)
                step.sealed_result = seal(content)
            step.params_json = compact(_typed(parse(step.params_json), numbers))
            step.save(update_fields=["params_json", "sealed_result"])


def mend_recorded_results(apps: Any, schema_editor: Any) -> None:
    """A once-key hands its result to runs that have yet to start."""
    keys = apps.get_model("executions", "OnceKey").objects.exclude(sealed_result="")
    workflows = apps.get_model("workflows", "Workflow").objects.filter(pk__in=keys.values("workflow"))
    for workflow in workflows.exclude(published_version=None):
        text = workflow.published_version.definition_json
        numbers = _numbers_in(text)
        for node in _nodes_in(json.loads(text)):
            data = node["data"]
            step_type = data.get("activityType") or node.get("type")
            if step_type not in (*_CARRY_VARIABLES, "generateText"):
                continue
            names = [node["id"], data.get("label"), data.get("outputVariable")]
            for key in _rows(keys.filter(workflow=workflow, node_id=node["id"]), "sealed_result"):
                with suppress(Undecryptable):
                    content = unseal(key.sealed_result)
                    params = content["value"]["params"]
                    secrets = _secrets_in(params, step_type, data.get("config") or {}, names)
                    content["secrets"] = sorted({*content["secrets"], *secrets})
                    content["value"]["params"] = _typed(params, numbers)
                    key.sealed_result = seal(content)
                    key.save(update_fields=["sealed_result"])


def have_passwords_masked(apps: Any, schema_editor: Any) -> None:
    """Each becomes a secret of its run's family, whose rows the workers then sweep."""
    runs = apps.get_model("executions", "Execution").objects
    stored, sweeps = (apps.get_model("executions", name).objects for name in ("RunSecrets", "Sweep"))
    may_name_one = Q(type="runScript", params_json__iregex="pass|pwd|kennwort|secret|token|key")
    steps = apps.get_model("executions", "Step").objects.filter(Q(type="generateText") | may_name_one)
    columns = ("execution", "type", "node_id", "name", "alias", "input_json", "params_json", "sealed_result")
    counts: dict[Any, int] = {}
    for step in _rows(steps.exclude(params_json=""), *columns):
        params = parse(step.params_json)
        with suppress(Undecryptable):
            params = unseal(step.sealed_result)["value"]["params"] if step.sealed_result else params
        names = [step.node_id, step.name, step.alias]
        if secrets := _secrets_in(params, step.type, parse(step.input_json or "{}"), names):
            family = _family_of(runs, step.execution_id)
            if family not in counts:
                counts[family] = stored.filter(family=family).aggregate(n=models.Max("number"))["n"] or 0
                sweeps.create(family=family)
            counts[family] += 1
            sealed = seal(sorted(secrets))
            stored.create(
                execution_id=step.execution_id, family=family, number=counts[family], sealed_values=sealed
            )


def _family_of(runs: Any, run_id: Any) -> Any:
    """Also enters it in the runs that belong to it, which had none."""
    while True:
        family, parent, resumes = runs.values_list("family", "parent", "resumes").get(pk=run_id)
        if family or not (parent or resumes):
            break
        run_id = parent or resumes
    reached = [] if family else [run_id]
    while reached:
        some, reached = reached[:200], reached[200:]
        following = runs.filter(Q(parent__in=some) | Q(resumes__in=some), family=None)
        reached += following.values_list("pk", flat=True)
        following.update(family=run_id)
    return family or run_id


class Migration(migrations.Migration):
    dependencies = [("executions", "0011_events")]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="predates_types",
            field=models.BooleanField(default=False, help_text="It began while values were text."),
        ),
        migrations.AddField(
            model_name="oncekey",
            name="predates_types",
            field=models.BooleanField(default=False, help_text="Its values may be spelt as they were then."),
        ),
        migrations.RunPython(mark_runs_and_keys, migrations.RunPython.noop),
        migrations.RunPython(type_variables, migrations.RunPython.noop),
        migrations.RunPython(mend_recorded_results, migrations.RunPython.noop),
        migrations.RunPython(have_passwords_masked, migrations.RunPython.noop),
    ]
