import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from executions.models.runs import Execution
from nodepilot.core.fields import SafeTextField, SealedField
from workflows.models import Workflow


class OnceKey(models.Model):
    """One effect that must happen at most once. It outlives the runs that touched it."""

    class State(models.TextChoices):
        CLAIMED = "claimed", "Under way"
        UNKNOWN = "unknown", "Outcome unknown"
        DONE = "done", "Done"
        SKIPPED = "skipped", "Skipped by a person"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="once_keys", db_index=False)
    digest = models.CharField(max_length=64, help_text="Of the step's place and the real key.")
    node_id = SafeTextField("step")
    key = SafeTextField(help_text="Masked and cut.")
    state = models.CharField(max_length=10, choices=State, default=State.CLAIMED)
    holder = models.ForeignKey(Execution, models.SET_NULL, null=True, related_name="+", db_index=False)
    holder_position = models.PositiveIntegerField(null=True)
    run_id = models.UUIDField(null=True, help_text="The run that last tried the effect. It may be gone.")
    note = SafeTextField(blank=True, help_text="Why the outcome is unknown, or who decided.")
    sealed_result = SealedField(blank=True)
    predates_types = models.BooleanField(
        default=False, help_text="Its values may be spelt as they were then."
    )
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = "once-key"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["workflow", "digest"], name="one_effect_per_key")]
        indexes = [
            models.Index(fields=["holder"], name="keys_held", condition=Q(holder__isnull=False)),
            models.Index(fields=["state", "-changed_at"], name="keys_by_state"),
            models.Index(fields=["run_id"], name="keys_of_run"),
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def was_adopted(self) -> bool:
        """A person entered its result, and so may correct it."""
        return self.state == self.State.DONE and self.note.startswith("Adopted")
