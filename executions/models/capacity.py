import uuid

from django.db import models

from executions.models.runs import Execution


class StepWait(models.Model):
    """A step that waits for something scarce. It counts only while its run has this epoch and an owner."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+")
    epoch = models.PositiveIntegerField()
    position = models.PositiveIntegerField()
    things = models.CharField(max_length=100)
    holder = models.UUIDField(null=True, help_text="The workflow that had most of them when the wait began.")
    since = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"wait for {self.things}"


class DescendantCount(models.Model):
    """How many runs a family has been allowed so far."""

    # Without a constraint, since a workflow can be deleted while runs that it started go on.
    first_run = models.OneToOneField(
        Execution, models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    runs = models.PositiveBigIntegerField(default=0)
    circular_runs = models.PositiveBigIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.runs} descendants"
