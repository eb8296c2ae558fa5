"""Has the texts under a secret's name masked in stored runs, such as the `access_token` of an HTTP answer.

A waiting run would otherwise not know them for secrets, and show them in the steps that it has yet to run.
"""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.db import migrations
from django.db.models import Max, Q

from executions.masking.named import named_secrets
from nodepilot.core.crypto import Undecryptable, seal, unseal
from workflows.definition.values import parse

_earlier = import_module("executions.migrations.0012_text_values")
# A secret may lie in what a row does not show.
_MAY_NAME_ONE = "pass|pwd|kennwort|secret|token|key|cut for display"


def _stored_values(apps: Any) -> Iterator[tuple[Any, Any]]:
    """Results and inputs, each with the id of its run."""
    steps, runs = (apps.get_model("executions", name).objects for name in ("Step", "Execution"))
    shown = ("output", "error", "params_json")
    steps = steps.filter(Q(*((f"{name}__iregex", _MAY_NAME_ONE) for name in shown), _connector=Q.OR))
    for step in _earlier._rows(steps, "execution", "sealed_result", *shown):
        whole = [step.output, step.error, parse(step.params_json or "{}")]
        with suppress(Undecryptable):
            whole = unseal(step.sealed_result)["value"] if step.sealed_result else whole
        yield step.execution_id, whole
    for run in _earlier._rows(runs.filter(inputs_json__iregex=_MAY_NAME_ONE), "inputs_json"):
        yield run.pk, parse(run.inputs_json)


def have_named_secrets_masked(apps: Any, schema_editor: Any) -> None:
    runs, stored, sweeps = (
        apps.get_model("executions", name).objects for name in ("Execution", "RunSecrets", "Sweep")
    )
    counts: dict[Any, int] = {}
    for run_id, value in _stored_values(apps):
        if secrets := named_secrets(value):
            family = _earlier._family_of(runs, run_id)
            if family not in counts:
                counts[family] = stored.filter(family=family).aggregate(n=Max("number"))["n"] or 0
                sweeps.filter(family=family).delete()
                sweeps.create(family=family)
            counts[family] += 1
            sealed = seal(sorted(set(secrets)))
            stored.create(execution_id=run_id, family=family, number=counts[family], sealed_values=sealed)


class Migration(migrations.Migration):
    dependencies = [("executions", "0013_search_index")]

    operations = [migrations.RunPython(have_named_secrets_masked, migrations.RunPython.noop)]
