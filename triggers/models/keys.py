import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.bearer_secrets import MOST_NAME_CHARACTERS
from workflows.models import Workflow


class TriggerKey(models.Model):
    """Lets another system start the listed workflows, for as long as its maker may run them."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=MOST_NAME_CHARACTERS)
    digest = models.CharField(max_length=44, unique=True, editable=False)
    workflows = models.ManyToManyField(Workflow, related_name="trigger_keys")
    maker = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]
        # The rights on its workflows decide.
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class IdempotentCall(models.Model):
    """The run that a call with an Idempotency-Key started."""

    key = models.ForeignKey(TriggerKey, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=44, help_text="Of the Idempotency-Key, which can be any text.")
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["key", "digest"], name="one_run_per_idempotency_key")]

    def __str__(self) -> str:
        return f"call that started {self.execution_id}"


class CallWindow(models.Model):
    """The calls from one address that were refused within a minute."""

    address = models.GenericIPAddressField(primary_key=True)
    refusals = models.JSONField(default=dict, help_text="Counts, by kind of call and by workflow.")
    refused_since = models.DateTimeField(null=True, help_text="The start of the minute that those count.")
    last_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"calls from {self.address}"
