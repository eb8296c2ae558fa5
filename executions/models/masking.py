import uuid

from django.db import models

from executions.models.runs import Execution
from nodepilot.core.fields import SealedField


class RunSecrets(models.Model):
    """What the runs of one family learned to be secret, in one commit."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+")
    family = models.UUIDField()
    number = models.PositiveIntegerField(help_text="Rises in the order of commits.")
    sealed_values = SealedField()

    class Meta:
        verbose_name = "secret of a run"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["family", "number"], name="secrets_of_family")]

    def __str__(self) -> str:
        return f"secrets {self.number} of {self.family}"


class Sweep(models.Model):
    """Stored runs that have yet to be masked again, because a value in them turned out to be secret."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    family = models.UUIDField(null=True, help_text="Without one, it is for a global and covers all runs.")
    sealed_global = SealedField(blank=True, help_text="Its name and values, and the runs under way.")
    reached_at = models.DateTimeField(null=True, help_text="It goes from the newest run to the oldest.")
    reached_id = models.UUIDField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"sweep of {self.family or 'all runs'}"
