from django.db import models
from django.utils import timezone

from workflows.models import Workflow


class AcceptedDelivery(models.Model):
    """A delivery id that has started a run, and so starts no other."""

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=44, help_text="Of the id, which can be any text.")
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["workflow", "digest"], name="one_run_per_delivery")]

    def __str__(self) -> str:
        return f"delivery to {self.workflow_id}"
