"""What is known about each published trigger, and who watches it."""

import secrets
import uuid
from datetime import timedelta

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.fields import SafeTextField, storable
from nodepilot.core.models import User
from workflows.definition.graph import Node
from workflows.models import Workflow, WorkflowVersion
from workflows.rights import Rights


def new_stamp() -> int:
    """Random, so that a sum over many rows changes whenever one of them does."""
    return secrets.randbits(31)


class Health(models.TextChoices):
    STARTING = "starting"
    HEALTHY = "healthy"
    FAILING = "failing"
    OFF = "off"
    """Its workflow is disabled."""


class WatcherLease(models.Model):
    """One live `watch_triggers` task. In each cluster name one leads, and the others stand by."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.CharField(max_length=50)
    cluster_instance = models.UUIDField(null=True)
    host = models.CharField(max_length=255)
    is_leader = models.BooleanField(default=False)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["cluster"], condition=Q(is_leader=True), name="one_leader")
        ]

    def __str__(self) -> str:
        return f"watcher of {self.cluster} on {self.host}"


class TriggerSourceQuerySet(models.QuerySet["TriggerSource"]):
    def visible_to(self, user: User | None) -> "TriggerSourceQuerySet":
        return self.filter(Rights(user).workflow_filter(through="workflow__"))

    def active(self) -> "TriggerSourceQuerySet":
        return self.exclude(health=Health.OFF)

    def for_lists(self) -> "TriggerSourceQuerySet":
        """With their workflows and `is_unwatched`, and without the long columns."""
        is_unwatched = Exists(TriggerSource.objects.unwatched().filter(pk=OuterRef("pk")))
        rows = self.annotate(is_unwatched=is_unwatched).select_related("workflow")
        return rows.defer("cursor_json", "workflow__description")

    def failing(self) -> "TriggerSourceQuerySet":
        """Those that cannot fire at present. `last_error` says why, and `failing_since` for how long."""
        return self.filter(health=Health.FAILING)

    def unwatched(self) -> "TriggerSourceQuerySet":
        """Those that need a watcher and have none, since no worker of their cluster runs."""
        leaders = WatcherLease.objects.filter(is_leader=True, expires_at__gt=Now())
        return self.active().filter(~Exists(leaders.filter(cluster=OuterRef("cluster"))), is_watched=True)


class TriggerSource(models.Model):
    """One trigger node of a published version, other than a manual one. Publishing keeps these in step."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="trigger_sources")
    version = models.ForeignKey(WorkflowVersion, models.CASCADE, related_name="+")
    node_id = SafeTextField()
    type = models.CharField(max_length=100)
    label = SafeTextField()
    summary = SafeTextField(blank=True, help_text="What it waits for, in words.")
    cluster = models.CharField(max_length=50)
    is_watched = models.BooleanField(help_text="False for one that is called, such as a webhook.")
    reads_globals = models.BooleanField(default=False)

    fingerprint = models.CharField(max_length=64, help_text="Of the settings that decide when it fires.")
    epoch = models.PositiveIntegerField(
        default=new_stamp, help_text="Changes when it starts afresh. Every write of a watcher checks it."
    )
    revision = models.PositiveIntegerField(default=new_stamp, help_text="Changes when it must be read again.")
    since = models.DateTimeField(default=timezone.now, help_text="When it was enabled or changed.")
    cursor_json = models.TextField(blank=True)
    handed_to = models.UUIDField(null=True, help_text="The watcher that may carry on from the cursor.")
    watched_until = models.DateTimeField(null=True, help_text="Set while downtime lies behind the cursor.")

    health = models.CharField(max_length=10, choices=Health, default=Health.STARTING)
    failing_since = models.DateTimeField(null=True)
    last_error = SafeTextField(blank=True)
    last_error_at = models.DateTimeField(null=True)
    next_fire_at = models.DateTimeField(null=True)
    last_fired_at = models.DateTimeField(null=True)
    last_run = models.ForeignKey(Execution, models.SET_NULL, null=True, related_name="+")
    fires = models.PositiveBigIntegerField(default=0)
    overlaps = models.PositiveBigIntegerField(default=0, help_text="Starts skipped for a run in their way.")
    last_overlap_at = models.DateTimeField(null=True)
    overlaps_in_a_row = models.PositiveBigIntegerField(default=0)
    overlapping_since = models.DateTimeField(null=True, help_text="When the first of those was skipped.")
    folded_skips = models.PositiveBigIntegerField(default=0, help_text="Those counted on its latest run.")
    fires_skipped = models.PositiveBigIntegerField(default=0, help_text="What arose while nobody watched.")
    refusals = models.PositiveBigIntegerField(default=0)
    last_refusal = SafeTextField(blank=True, help_text="Why a call was refused. Only for editors.")
    last_refusal_at = models.DateTimeField(null=True)
    last_throttled_at = models.DateTimeField(null=True)

    objects = TriggerSourceQuerySet.as_manager()

    class Meta:
        verbose_name = "trigger"
        # The rights on its workflow decide.
        default_permissions = ()

    def __str__(self) -> str:
        return self.label

    @property
    def is_held_up(self) -> bool:
        """Its starts have been skipped for so long that a run is probably stuck. It then shows as failing."""
        first, last = self.overlapping_since, self.last_overlap_at
        return bool(first and last and last - first >= timedelta(days=1) and self.overlaps_in_a_row >= 3)

    @property
    def node(self) -> Node:
        return next(node for node in self.version.graph.nodes if storable(node.id) == self.node_id)


class SkippedWindow(models.Model):
    """A time in which nobody watched a source."""

    source = models.ForeignKey(TriggerSource, models.CASCADE, related_name="skipped_windows")
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
    count = models.PositiveBigIntegerField()
    names = models.JSONField(default=list, help_text="Of the first that were skipped, if they have names.")

    class Meta:
        default_permissions = ()
        ordering = ["-end"]

    def __str__(self) -> str:
        return f"{self.count} skipped"


class Firing(models.Model):
    """The receipt for one event, so that it starts one run however often it is delivered."""

    source = models.ForeignKey(TriggerSource, models.CASCADE, related_name="firings", db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of what identifies the event.")
    seen_by = models.UUIDField()
    seen_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="one_firing_per_event")]

    def __str__(self) -> str:
        return self.key
