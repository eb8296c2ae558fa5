"""A run's steps, as its page shows them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from django.db.models import QuerySet
from django.utils.dateparse import parse_datetime

from executions.admin.display import status_badge, time_taken
from executions.admin.excerpts import Excerpt, beginnings
from executions.agents.admin import JournalView
from executions.models import Step
from executions.states import Status
from nodepilot.core.admin.display import badge, moment, span
from nodepilot.core.fields import storable
from workflows.definition.catalog import catalog
from workflows.definition.labels import type_label
from workflows.definition.problems import shorten
from workflows.definition.values import parse_or_missing

_FIELDS = (
    "position",
    "node_id",
    "name",
    "type",
    "alias",
    "target",
    "status",
    "reason",
    "started_at",
    "completed_at",
    "attempt_count",
    "failed_attempts_json",
    "is_partial",
    "warnings_json",
    "error_line",
)
_TEXTS = {
    "error": "Error",
    "output": "Output",
    "params_json": "Params",
    "input_json": "Resolved input",
    "trace": "Trace",
}


@dataclass(frozen=True)
class StepRow:
    step: Step
    texts: dict[str, Excerpt]
    """By heading."""
    journals: list[JournalView] = field(default_factory=list)
    with_input: bool = False
    is_other_trigger: bool = False
    """A trigger that ran along, though another one started the run."""

    @property
    def type(self) -> str:
        return type_label(self.step.type)

    @property
    def badge(self) -> str:
        if self.step.status == Status.SUCCEEDED and self.step.reason and not self.step.attempt_count:
            return badge("Kept", "good")
        return status_badge(self.step.status, "partial" if self.step.is_partial else "")

    @property
    def has_failed(self) -> bool:
        return self.step.status == Status.FAILED

    @property
    def gist(self) -> str:
        """One line that saves opening the step."""
        said = [self.texts[heading].text for heading in ("Error", "Output") if heading in self.texts]
        aside = "Another trigger started this run." if self.is_other_trigger else ""
        first = next((text for text in (self.step.reason, aside, *said) if text not in ("", "{}")), "")
        if self.step.warnings and not (self.has_failed or self.step.reason):
            first = f"Warning: {self.step.warnings[0]}"
        return shorten(" ".join(first.split()), 160)

    @property
    def duration(self) -> str:
        return span(time_taken(self.step))

    @property
    def is_cut(self) -> bool:
        return any(text.is_cut for text in self.texts.values())

    @cached_property
    def earlier_failures(self) -> list[tuple[int, str, str]]:
        attempts = parse_or_missing(self.step.failed_attempts_json)
        return [
            (attempt["number"], moment(parse_datetime(attempt["at"])), storable(attempt["error"]))
            for attempt in (attempts if isinstance(attempts, list) else ())
        ]


def mark_other_triggers(rows: list[StepRow], trigger_node: str) -> list[StepRow]:
    """A run that names no trigger was started by its manual one, if it has any."""
    triggers = {
        row.step for row in rows if row.step.type in catalog and catalog[row.step.type].category == "trigger"
    }
    fired = {
        step
        for step in triggers
        if (step.node_id == trigger_node if trigger_node else step.type == "manualTrigger")
    }
    others = {step for step in triggers - fired if fired and step.status == Status.SUCCEEDED}
    return [replace(row, is_other_trigger=True) if row.step in others else row for row in rows]


def step_rows(steps: QuerySet[Step], most: int, *, with_input: bool) -> list[StepRow]:
    """`most` bounds each text. The resolved input is the step's config, scripts included."""
    fields = [name for name in _TEXTS if with_input or name != "input_json"]
    return [
        StepRow(
            step,
            {_TEXTS[name]: text for name in fields if (text := Excerpt.of(step, name, most))},
            with_input=with_input,
        )
        for step in steps.only(*_FIELDS).annotate(**beginnings(fields, most))
    ]
