import uuid

from django.db import models

from nodepilot.core.fields import SafeTextField
from workflows.models.workflow import Workflow


class SavedScenario(models.Model):
    """A rehearsal's inputs, replaced results and expectations, as its author wrote them."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="scenarios")
    name = SafeTextField()
    text = models.TextField()

    class Meta:
        verbose_name = "scenario"
        default_permissions = ()
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
