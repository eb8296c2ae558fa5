import uuid

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from nodepilot.core.fields import SafeTextField, SecretField
from workflows.models import Folder, Workflow

MOST_RUNS_IN_A_ROW = 1000
MOST_SECONDS = 366 * 24 * 3600


class AlertRule(models.Model):
    """One condition on a workflow, or on each workflow in or below a folder, and whom to tell."""

    class Condition(models.TextChoices):
        STREAK = "streak", "Several bad runs in a row"
        NO_SUCCESS = "noSuccess", "No success within a period"
        LONG_RUN = "longRun", "A run takes too long"
        UNHEALTHY_TRIGGER = "unhealthyTrigger", "A trigger is unhealthy"
        CREDENTIAL_ON_HOLD = "credentialOnHold", "A credential is on hold"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=200)
    workflow = models.ForeignKey(Workflow, models.CASCADE, null=True, blank=True, related_name="+")
    folder = models.ForeignKey(Folder, models.CASCADE, null=True, blank=True, related_name="+")
    is_enabled = models.BooleanField("enabled", default=True)

    condition = models.CharField(max_length=20, choices=Condition)
    runs = models.PositiveSmallIntegerField(
        default=3, validators=[MinValueValidator(1), MaxValueValidator(MOST_RUNS_IN_A_ROW)]
    )
    seconds = models.PositiveIntegerField(default=0, validators=[MaxValueValidator(MOST_SECONDS)])
    partial_is_bad = models.BooleanField(default=True)

    emails = models.JSONField(default=list, blank=True)
    # Many services put a token into the address.
    sealed_webhook_url = SecretField(blank=True, masked_in_runs=False)
    webhook_host = SafeTextField(blank=True, editable=False)
    sealed_webhook_secret = SecretField(blank=True, masked_in_runs=False)
    notify_workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, blank=True, related_name="+")

    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    author_name = models.CharField(
        max_length=150, blank=True, editable=False, help_text="Tells a deleted account from the system."
    )
    armed_at = models.DateTimeField(
        default=timezone.now, editable=False, help_text="Earlier runs are ignored."
    )
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["name"]
        # The rights on its workflow or folder decide.
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                condition=Q(workflow__isnull=True) ^ Q(folder__isnull=True),
                name="alert_on_workflow_or_folder",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def scope(self) -> Workflow | Folder:
        scope = self.workflow or self.folder
        assert scope is not None
        return scope


class AlertIncident(models.Model):
    """From the alert to its all-clear."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    rule = models.ForeignKey(AlertRule, models.CASCADE, related_name="incidents")
    key = models.CharField(max_length=100, help_text="The workflow, trigger or credential that it is about.")
    workflow = models.ForeignKey(Workflow, models.SET_NULL, null=True, related_name="+")
    run_id = models.UUIDField(null=True, help_text="No foreign key: the incident outlives the run.")
    summary = SafeTextField()
    detail = SafeTextField(blank=True, help_text="An error's text, for those who may edit the workflow.")
    opened_at = models.DateTimeField(db_index=True)
    closed_at = models.DateTimeField(null=True)
    resolution = SafeTextField(blank=True)

    class Meta:
        verbose_name = "incident"
        ordering = ["-opened_at"]
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["rule", "key"], condition=Q(closed_at__isnull=True), name="one_open_incident"
            )
        ]

    def __str__(self) -> str:
        return self.summary


class AlertDelivery(models.Model):
    """One message to one recipient. It is stored with the change that it reports, and sent afterwards."""

    class Event(models.TextChoices):
        ALERT = "alert", "Alert"
        ALL_CLEAR = "allClear", "All clear"
        TEST = "test", "Test"

    class Channel(models.TextChoices):
        EMAIL = "email"
        WEBHOOK = "webhook"
        WORKFLOW = "workflow"

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    rule = models.ForeignKey(AlertRule, models.CASCADE, related_name="deliveries")
    incident = models.ForeignKey(AlertIncident, models.CASCADE, null=True, related_name="deliveries")
    event = models.CharField(max_length=10, choices=Event)
    channel = models.CharField(max_length=10, choices=Channel)
    email = SafeTextField(blank=True)
    message_json = models.TextField()
    after = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The message that it must not overtake.",
    )
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    attempts = models.PositiveIntegerField(
        default=0, help_text="Rises with each claim; the result checks it."
    )
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField(null=True, help_text="Set while it is pending.")
    give_up_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    error = SafeTextField(blank=True)
    run_id = models.UUIDField(null=True, help_text="The run that it started.")

    class Meta:
        verbose_name_plural = "alert deliveries"
        ordering = ["-created_at"]
        default_permissions = ()
        indexes = [models.Index(fields=["due_at"], name="alerts_due", condition=Q(due_at__isnull=False))]

    def __str__(self) -> str:
        return f"{self.get_event_display()} by {self.channel}"


class AlertTally(models.Model):
    """What a rule remembers of one workflow's runs, so that it never reads their history."""

    rule = models.ForeignKey(AlertRule, models.CASCADE, related_name="tallies", db_index=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="+")
    streak = models.PositiveIntegerField(default=0)
    succeeded_at = models.DateTimeField(help_text="The last success, or when the watch began.")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["rule", "workflow"], name="one_tally_per_workflow")]

    def __str__(self) -> str:
        return f"tally of {self.workflow_id}"


class AlertScan(models.Model):
    """The one row that says how far the runs have been read. Whoever evaluates or changes rules locks it."""

    since = models.DateTimeField(help_text="Each run that was created before this is counted or marked.")
    next_since = models.DateTimeField()
    checked_at = models.DateTimeField(null=True, help_text="When the conditions without a run's end were.")
    first_seen = models.JSONField(
        default=dict, help_text="POSIX times, for faults that have none of their own."
    )

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"runs since {self.since}"


class AlertMark(models.Model):
    """A recent run that has been counted, or an older one whose end is still to come."""

    run_id = models.UUIDField(primary_key=True)
    created_at = models.DateTimeField(help_text="The run's.")
    is_awaited = models.BooleanField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"mark on {self.run_id}"
