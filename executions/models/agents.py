"""The journal of agent steps. Its texts are masked before they get here."""

import uuid

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Value, When
from django.utils import timezone

from executions.models.runs import Execution, Step
from executions.states import LIVE, Status
from nodepilot.core.fields import SafeTextField


class AgentRunQuerySet(models.QuerySet["AgentRun"]):
    def with_shown_status(self) -> "AgentRunQuerySet":
        """A crash, or a cancel during a wait, ends a step without a word to its journal."""
        ended = Step.objects.filter(execution=OuterRef("execution"), position=OuterRef("position")).exclude(
            status__in=LIVE
        )
        return self.annotate(
            derived_status=Case(
                When(~Q(status=AgentRun.Status.RUNNING), then=F("status")),
                When(Exists(ended.filter(status=Status.CANCELLED)), then=Value(AgentRun.Status.CANCELLED)),
                When(Exists(ended) | ~Q(execution__status__in=LIVE), then=Value(AgentRun.Status.INTERRUPTED)),
                default=F("status"),
            )
        )


class AgentRun(models.Model):
    """One go of an agent or a team at its task. A step that a crash interrupted has several."""

    class Status(models.TextChoices):
        RUNNING = "Running"
        SUCCEEDED = "Succeeded"
        FAILED = "Failed"
        CANCELLED = "Cancelled"
        INTERRUPTED = "Interrupted"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="agent_runs")
    position = models.PositiveIntegerField(help_text="The position of its step.")
    node_id = SafeTextField()
    status = models.CharField(max_length=12, choices=Status, default=Status.RUNNING)
    started_at = models.DateTimeField(default=timezone.now)
    last_event_at = models.DateTimeField(default=timezone.now)
    event_count = models.PositiveIntegerField(default=0)

    result = SafeTextField(blank=True)
    error = SafeTextField(blank=True)
    outcome = models.CharField(max_length=12, default="unassessed")
    outcome_reason = SafeTextField(blank=True)
    model_calls = models.PositiveIntegerField(default=0)
    tool_calls = models.PositiveIntegerField(default=0)
    delegations = models.PositiveIntegerField(default=0)
    input_tokens = models.PositiveBigIntegerField(null=True)
    output_tokens = models.PositiveBigIntegerField(null=True)

    objects = AgentRunQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        ordering = ["started_at"]

    def __str__(self) -> str:
        return f"Agent run {str(self.pk)[:8]}"

    @property
    def shown_status(self) -> str:
        """Of a row that was read through `with_shown_status`."""
        return str(vars(self)["derived_status"])


class AgentEvent(models.Model):
    class Kind(models.TextChoices):
        MODEL_CALL = "model_call"
        MODEL_REPLY = "model_reply"
        TOOL_CALL = "tool_call"
        TOOL_RESULT = "tool_result"
        TOOL_REFUSED = "tool_refused"
        TOOL_FAILED = "tool_failed"
        DELEGATION = "delegation"
        ANSWER = "answer"
        NOTICE = "notice"
        END = "end"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(AgentRun, models.CASCADE, related_name="events", db_index=False)
    sequence = models.PositiveIntegerField(help_text="From 1, without gaps.")
    at = models.DateTimeField(default=timezone.now)
    member_id = SafeTextField(blank=True)
    kind = models.CharField(max_length=20, choices=Kind)
    tool_name = SafeTextField(blank=True)
    content = SafeTextField(blank=True)

    class Meta:
        default_permissions = ()
        ordering = ["sequence"]
        constraints = [models.UniqueConstraint(fields=["run", "sequence"], name="one_event_per_sequence")]

    def __str__(self) -> str:
        return f"{self.sequence}: {self.kind}"

    @property
    def is_for_editors(self) -> bool:
        """Its content, that is. Like a step's input, it is nothing that the author chose to show."""
        return self.kind not in (self.Kind.MODEL_CALL, self.Kind.NOTICE, self.Kind.END)
