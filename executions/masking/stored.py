"""Masks rows that were stored before a value in them was known to be secret. Runs keep the real values."""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Left

from executions.engine.large.results import MOST_KEPT_BY_A_RUN
from executions.engine.step_state import attempts_json, result_and_form, result_columns
from executions.masking.named import FieldRedactor
from executions.masking.sealing import protect_again
from executions.models import Execution, OnceKey, SharedInputs, Step
from executions.models.agents import AgentEvent, AgentRun
from executions.models.alerts import AlertDelivery, AlertIncident
from executions.states import Status
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.redaction import Redactor
from workflows.definition.values import MISSING, compact, parse, parse_or_missing

_RESULT = ("output", "error", "params_json", "sealed_result")
_STEP_TEXTS = ("reason", "target", "trace", "input_json", "variables_json", "warnings_json")
_ROWS_AT_ONCE = 100


def mask_runs(run_ids: Collection[UUID], redactor: Redactor, deadline: float = math.inf) -> bool:
    large = mask_all_but_large_results(run_ids, redactor)
    return mask_large_results([pk for step_ids in large.values() for pk in step_ids], redactor, deadline)


def mask_large_results(step_ids: Collection[UUID], redactor: Redactor, deadline: float) -> bool:
    """False if `time.monotonic()` passed the deadline with some left."""
    for done, step_id in enumerate(step_ids):
        if done and time.monotonic() > deadline:
            return False
        step = Step.objects.filter(pk=step_id)
        for row in step.values("pk", "status", *_RESULT):
            _update(step, row, _masked_result(row, redactor))
    return True


def mask_all_but_large_results(run_ids: Collection[UUID], redactor: Redactor) -> dict[UUID, list[UUID]]:
    """Returns the steps that have those, by run.

    A row is only changed if it still is as it was read, since its driver may be writing it.
    """
    runs = Execution.objects.filter(pk__in=run_ids)
    for row in _rows(runs, "error_message", "inputs_json", "sealed_inputs", "return_json", "sealed_return"):
        changes = _masked(row, ("error_message",), redactor)
        for plain, sealed in (("inputs_json", "sealed_inputs"), ("return_json", "sealed_return")):
            if _holds_secret(row[plain], redactor):
                changes[plain], changes[sealed] = protect_again(row[plain], row[sealed], redactor)
        # The search reads it directly again, and its index forgets the old text.
        _update(runs, row, changes, search_number=None)
    shared = SharedInputs.objects.filter(pk__in=runs.values("shared_inputs"))
    for row in _rows(shared, "inputs_json", "sealed_inputs"):
        if _holds_secret(row["inputs_json"], redactor):
            masked, sealed_anew = protect_again(row["inputs_json"], row["sealed_inputs"], redactor)
            _update(shared, row, {"inputs_json": masked, "sealed_inputs": sealed_anew})
    steps = Step.objects.filter(execution__in=run_ids)
    large: dict[UUID, list[UUID]] = defaultdict(list)
    started = steps.annotate(start=Left("sealed_result", MOST_KEPT_BY_A_RUN + 1))
    columns = ("execution", "status", "failed_attempts_json", "start", *_RESULT[:3], *_STEP_TEXTS)
    for row in _rows(started, *columns):
        row["sealed_result"] = row.pop("start")
        changes = _masked(row, _STEP_TEXTS, redactor)
        if len(row["sealed_result"]) > MOST_KEPT_BY_A_RUN:
            large[row["execution"]].append(row["pk"])
            changes |= _masked(row, _RESULT[:3], redactor)
        else:
            changes |= _masked_result(row, redactor)
        if _holds_secret(row["failed_attempts_json"], redactor):
            changes["failed_attempts_json"] = attempts_json(parse(row["failed_attempts_json"]), redactor)
        _update(steps, row, changes)
    agents = AgentRun.objects.filter(execution__in=run_ids)
    if _mask_table(agents, ("result", "error", "outcome_reason"), redactor):
        _mask_table(AgentEvent.objects.filter(run__in=agents), ("content",), redactor)
    keys = OnceKey.objects.filter(Q(run_id__in=run_ids) | Q(holder__in=run_ids))
    _mask_table(keys, ("key", "note"), redactor)
    return large


def mask_what_outlives_runs(redactor: Redactor) -> None:
    _mask_table(AlertIncident.objects.all(), ("summary", "detail"), redactor)
    _mask_table(AlertDelivery.objects.all(), ("message_json",), redactor)
    _mask_table(OnceKey.objects.all(), ("key", "note"), redactor)


def _masked_result(row: dict[str, Any], redactor: Redactor) -> dict[str, str]:
    """From the whole result, since a secret may lie in what is not shown, or across the cut."""
    if row["sealed_result"] or any(_holds_secret(row[name], redactor) for name in _RESULT):
        step = Step(status=row["status"], **{name: row[name] for name in _RESULT})
        known: set[str] = set()
        found: set[str] = set()
        with suppress(Undecryptable):
            result, form = result_and_form(step, known)
            parts = (result.output, result.error, result.params, result.data, result.items)
            redactor.mask_json([part for part in parts if part is not MISSING], found)
            if found <= known:
                return {}
            both = FieldRedactor(known, [redactor])
            return result_columns(result, Status(step.status), form, both, set())
    return _masked(row, _RESULT[:3], redactor) if row["sealed_result"] else {}


def _mask_table(table: QuerySet[Any], columns: tuple[str, ...], redactor: Redactor) -> bool:
    """True if it has any row."""
    has_rows = False
    for row in _rows(table, *columns):
        has_rows = True
        _update(table, row, _masked(row, columns, redactor))
    return has_rows


def _rows(table: QuerySet[Any], *columns: str) -> Iterator[dict[str, Any]]:
    return table.order_by().values("pk", *columns).iterator(chunk_size=_ROWS_AT_ONCE)


def _masked(row: dict[str, Any], columns: tuple[str, ...], redactor: Redactor) -> dict[str, str]:
    return {
        name: compact(redactor.mask_json(parse(text))) if name.endswith("_json") else redactor.mask(text)
        for name in columns
        if _holds_secret(text := row[name], redactor)
    }


def _holds_secret(text: str, redactor: Redactor) -> bool:
    if redactor.spans(text):
        return True
    # A JSON column escapes a text once more, which can be deeper than any spelling goes.
    value = parse_or_missing(text) if "\\\\" in text else MISSING
    return value is not MISSING and redactor.mask_json(value) != value


def _update(table: QuerySet[Any], row: dict[str, Any], changes: dict[str, str], **along: None) -> None:
    if changes := {name: text for name, text in changes.items() if text != row[name]}:
        table.model._default_manager.filter(pk=row["pk"], **{name: row[name] for name in changes}).update(
            **changes, **along
        )
