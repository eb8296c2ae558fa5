import json
import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models import Case, Q, Value, When
from django.db.models.functions import Concat, Left, Length, Substr
from django.utils import timezone

from executions.states import LIVE, LOSSES_OF_A_SUSPECT, RunOutcome, Status
from nodepilot.core.fields import SafeTextField, SealedField
from nodepilot.core.models import User
from workflows.definition.graph import Graph
from workflows.models import Workflow, WorkflowVersion
from workflows.rights import Rights

_STATUSES = [(status.value, status.value) for status in Status]
WHOLE_RUN = Q(scope="") & ~Q(mode="test")
SUSPECT = Q(losses__gte=LOSSES_OF_A_SUSPECT)


class DriverLease(models.Model):
    """One live `execute_runs` task. The runs that it owns are its own until this row is gone."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.CharField(max_length=50)
    cluster_instance = models.UUIDField(null=True)
    pid = models.PositiveIntegerField()
    is_resident = models.BooleanField(default=False)
    has_room = models.BooleanField(default=True)
    expires_at = models.DateTimeField()
    trial_began_at = models.DateTimeField(null=True, help_text="When it took runs that may kill drivers.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"driver {self.pid} in {self.cluster}"


class HostSlot(models.Model):
    """One of the WinRM sessions that may be open on a host at once."""

    NEXT_IN_LINE = 32_767
    """The number of a row that is no session yet, and gets the next one that becomes free."""

    id = models.UUIDField(primary_key=True, editable=False)
    host = models.CharField(max_length=253)
    number = models.PositiveSmallIntegerField()
    lease = models.ForeignKey(DriverLease, models.CASCADE, related_name="+")
    workflow_id = models.UUIDField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["host", "number"], name="one_holder_per_slot")]

    def __str__(self) -> str:
        return f"slot {self.number} on {self.host}"


class SharedInputs(models.Model):
    """Large inputs that the items of a loop have in common, in the form of a run's own."""

    id = models.UUIDField(primary_key=True, editable=False)
    inputs_json = SafeTextField()
    sealed_inputs = SealedField(blank=True)
    stored_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"shared inputs {self.pk}"


ALL_INPUTS_JSON = Case(
    When(shared_inputs=None, then="inputs_json"),
    default=Concat(
        Left("inputs_json", Length("inputs_json") - 1), Value(","), Substr("shared_inputs__inputs_json", 2)
    ),
    output_field=models.TextField(),
)
"""`Execution.all_inputs_json`, for a query."""


class ExecutionQuerySet(models.QuerySet["Execution"]):
    def visible_to(self, user: User | None) -> "ExecutionQuerySet":
        return self.visible_with(Rights(user))

    def visible_with(self, rights: Rights) -> "ExecutionQuerySet":
        """For a request, whose rights have been read already."""
        return self.filter(rights.workflow_filter(through="workflow__"))

    def live(self) -> "ExecutionQuerySet":
        return self.filter(status__in=LIVE)

    def whole(self) -> "ExecutionQuerySet":
        """Without loop bodies and step tests, which count for no limit, list or statistic."""
        return self.filter(WHOLE_RUN)

    def newest_of(self, workflow_id: uuid.UUID | models.OuterRef) -> "ExecutionQuerySet":
        # Given `=`, PostgreSQL may walk all runs by time, to the very end for a quiet workflow.
        # A range of one id, sorted by workflow first, leaves it only the indexes by workflow.
        of_workflow = self.whole().filter(workflow__gte=workflow_id, workflow__lte=workflow_id)
        return of_workflow.order_by("workflow_id", "-created_at")


class Execution(models.Model):
    """One run. Its texts are masked; where that changed something, a `sealed_` column has the original."""

    class Mode(models.TextChoices):
        NORMAL = "normal"
        DRAFT = "draft"
        DEBUG = "debug"
        TEST = "test"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="executions", db_index=False)
    version = models.ForeignKey(WorkflowVersion, models.CASCADE, related_name="+")
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.NORMAL)
    cluster = models.CharField(max_length=50)
    started_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    approved_uses = models.JSONField(null=True, help_text="For a draft: what its starter was allowed to use.")
    triggered_by = SafeTextField()
    trigger_node = SafeTextField(blank=True, help_text="The id of the trigger that fired, unless manual.")
    scope = models.TextField(blank=True, help_text="For an inline body: the ids of its loops, as JSON.")
    sealed_debugging = SealedField(blank=True, help_text="What a person changed in a debug run or test.")
    timeout_seconds = models.FloatField(null=True)
    inputs_json = SafeTextField(default="{}")
    sealed_inputs = SealedField(blank=True)
    shared_inputs = models.ForeignKey(
        SharedInputs, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )

    status = models.CharField(max_length=10, choices=_STATUSES, default=Status.PENDING.value)
    # Set early on a run that is being stopped; see `shown_outcome`.
    outcome = models.CharField(max_length=10, choices=[(o.value, o.value) for o in RunOutcome], blank=True)
    error_message = SafeTextField(blank=True)
    return_json = SafeTextField(blank=True)
    sealed_return = SealedField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    admitted_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    worker = models.CharField(max_length=400, blank=True, help_text="The cluster that last drove it.")
    task = models.CharField(max_length=100, blank=True, help_text="The django-q2 task that last drove it.")

    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children", db_index=False)
    parent_position = models.PositiveIntegerField(null=True, help_text="The position of the calling step.")
    parent_attempt = models.PositiveSmallIntegerField(null=True)
    item_index = models.PositiveIntegerField(null=True)
    item_digest = models.CharField(max_length=64, blank=True, help_text="Tells a retry which item this was.")
    is_detached = models.BooleanField(default=False, help_text="The parent does not wait for it.")
    resumes = models.ForeignKey(
        "self", models.RESTRICT, null=True, related_name="+", help_text="The run whose successes it keeps."
    )
    family = models.UUIDField(null=True, help_text="The first run that it descends or carries on from.")
    depth = models.PositiveSmallIntegerField(default=0)
    callers = models.TextField(blank=True, help_text="The ids of the calling workflows, outermost first.")
    lane = models.CharField(max_length=50, blank=True, help_text="Whose share of the run slots it uses.")
    predates_types = models.BooleanField(default=False, help_text="It began while values were text.")

    owner = models.ForeignKey(DriverLease, models.PROTECT, null=True, related_name="runs")
    epoch = models.PositiveIntegerField(default=0, help_text="Rises with each claim; every write checks it.")
    wake_at = models.DateTimeField(null=True, help_text="When a run without an owner needs one.")
    queued_at = models.DateTimeField(null=True, help_text="Set while it waits for a concurrency slot.")
    takes_turns = models.BooleanField(
        default=False, help_text="It is admitted only once the other runs of its trigger have ended."
    )
    losses = models.PositiveSmallIntegerField(default=0, help_text="Drivers lost since its last progress.")
    suspect_group = models.UUIDField(null=True, help_text="The suspects that it shares a driver with.")
    trial_seconds = models.FloatField(null=True, help_text="How long that driver must live to clear them.")
    stopping_as = models.CharField(
        max_length=10, choices=_STATUSES, blank=True, help_text="Its final status, while its steps stop."
    )
    search_number = models.PositiveBigIntegerField(null=True, help_text="Its bit in the search's index.")

    objects = ExecutionQuerySet.as_manager()

    class Meta:
        verbose_name = "run"
        default_permissions = ()
        indexes = [
            models.Index(fields=["workflow", "-created_at"], name="runs_of_workflow"),
            # Lists and figures would otherwise step over every item of every loop.
            models.Index(fields=["-created_at"], name="whole_runs", condition=WHOLE_RUN),
            models.Index(
                fields=["workflow", "-created_at"], name="whole_runs_of_workflow", condition=WHOLE_RUN
            ),
            models.Index(fields=["search_number", "created_at"], name="runs_in_search", condition=WHOLE_RUN),
            models.Index(fields=["status", "workflow"], name="runs_by_status"),
            models.Index(
                fields=["shared_inputs"], name="runs_that_share", condition=Q(shared_inputs__isnull=False)
            ),
            models.Index(fields=["started_by", "-created_at"], name="runs_of_user"),
            models.Index(fields=["parent", "parent_position", "item_index"], name="runs_of_parent"),
            models.Index(
                fields=["family", "-created_at"], name="runs_of_family", condition=Q(family__isnull=False)
            ),
            models.Index(fields=["cluster", "wake_at"], name="runs_due", condition=Q(wake_at__isnull=False)),
            models.Index(
                fields=["cluster", "lane", "wake_at"], name="runs_in_lane", condition=Q(wake_at__isnull=False)
            ),
            models.Index(fields=["cluster", "losses", "wake_at"], name="runs_suspected", condition=SUSPECT),
            models.Index(
                fields=["workflow", "queued_at"], name="runs_queued", condition=Q(queued_at__isnull=False)
            ),
            models.Index(
                fields=["outcome", "completed_at", "workflow"],
                name="runs_ended",
                condition=WHOLE_RUN & Q(completed_at__isnull=False),
            ),
        ]

    def __str__(self) -> str:
        return f"Run {str(self.pk)[:8]}"

    @property
    def all_inputs_json(self) -> str:
        """With the shared ones. A run that has those also has inputs of its own."""
        shared = self.shared_inputs
        return f"{self.inputs_json[:-1]},{shared.inputs_json[1:]}" if shared else self.inputs_json

    @property
    def loops(self) -> list[str]:
        """The ids of the loops, outermost first, whose body this run is."""
        return list(json.loads(self.scope or "[]"))

    @property
    def graph(self) -> Graph:
        """What its steps' positions refer to."""
        return self.version.graph.at(self.loops)

    @property
    def family_key(self) -> uuid.UUID:
        """The same for all runs that mask each other's secrets."""
        return self.family or self.pk

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def shown_outcome(self) -> str | None:
        return None if self.is_live else self.outcome or None

    @property
    def duration(self) -> timedelta | None:
        return self.completed_at - self.admitted_at if self.completed_at and self.admitted_at else None


class Step(models.Model):
    """One node in one run. Its texts are masked and cut; the `sealed_` columns feed the data bus."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="steps", db_index=False)
    position = models.PositiveIntegerField(help_text="The node's index among the version's steps.")
    node_id = SafeTextField()
    name = SafeTextField()
    type = SafeTextField()
    alias = SafeTextField(blank=True)
    target = SafeTextField(blank=True)
    machine_id = models.UUIDField(null=True, help_text="The registered machine that it ran on.")

    status = models.CharField(max_length=10, choices=_STATUSES)
    reason = SafeTextField(blank=True, help_text="Why it was skipped or cancelled, or what it waits for.")
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    failed_attempts_json = SafeTextField(
        blank=True, help_text="[{number, at, error}] for each retried attempt."
    )
    input_json = SafeTextField(blank=True)
    output = SafeTextField(blank=True)
    error = SafeTextField(blank=True)
    params_json = SafeTextField(blank=True)
    trace = SafeTextField(blank=True)
    warnings_json = SafeTextField(blank=True, default="", help_text="A list of texts.")
    error_line = models.PositiveIntegerField(null=True, help_text="Where in its script the error arose.")
    is_partial = models.BooleanField(default=False, help_text="A tolerated failure, or work done in part.")

    in_doubt = models.BooleanField(default=False, help_text="Its effect is happening, or may have happened.")
    wake_at = models.DateTimeField(null=True)
    paused_at = models.DateTimeField(null=True)
    variables_json = SafeTextField(blank=True, help_text="What it could read when it was paused.")
    sealed_input = SealedField(blank=True)
    sealed_wait = SealedField(blank=True)
    sealed_result = SealedField(blank=True)

    class Meta:
        default_permissions = ()
        ordering = [models.F("started_at").asc(nulls_last=True), "position"]
        constraints = [models.UniqueConstraint(fields=["execution", "position"], name="one_step_per_node")]
        indexes = [
            models.Index(
                fields=["machine_id", "started_at"],
                name="steps_on_machine",
                condition=Q(machine_id__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def warnings(self) -> list[str]:
        return list(json.loads(self.warnings_json or "[]"))

    @property
    def duration(self) -> timedelta | None:
        return self.completed_at - self.started_at if self.completed_at and self.started_at else None


class Signal(models.Model):
    """A run's inbox. Its owner deletes a signal in the transaction that acts on it."""

    class Kind(models.TextChoices):
        CANCEL = "cancel"
        CHILD_ENDED = "child_ended"
        RESUME = "resume"
        EVENT = "event"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="signals")
    kind = models.CharField(max_length=20, choices=Kind)
    message = SafeTextField(blank=True)
    child = models.ForeignKey(Execution, models.CASCADE, null=True, related_name="+")
    sealed_resume = SealedField(blank=True)
    is_set_aside = models.BooleanField(default=False, help_text="Its run waits for a slot.")

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["execution"], name="signals_to_read", condition=Q(is_set_aside=False))
        ]

    def __str__(self) -> str:
        return self.kind


class Event(models.Model):
    """Made by the wait for it or by its delivery, whichever is first. It stays, to refuse a second."""

    class State(models.TextChoices):
        OPEN = "open"
        DELIVERED = "delivered"
        TIMED_OUT = "timed_out"
        CLOSED = "closed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    until = models.DateTimeField(null=True)
    sealed_payload = SealedField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["execution", "name"], name="one_event_per_name")]

    def __str__(self) -> str:
        return self.name
