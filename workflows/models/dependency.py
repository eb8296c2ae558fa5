from django.db import models

from nodepilot.core.fields import SafeTextField, storable
from workflows.definition.slots import as_guid
from workflows.models.workflow import Workflow, WorkflowVersion

OWN_NAME = "ownName"
"""The kind of the one row that each indexed version has for its name, by which calls find it."""
_LONGEST_KEY = 255


def key_of(text: str) -> str:
    """The same for all spellings that could mean one thing."""
    return as_guid(text) or storable(text).strip().casefold()[:_LONGEST_KEY]


class Dependency(models.Model):
    """A place where a workflow's latest or published version names something stored.

    It holds the text and not what that means, so that no change to a resource can outdate it.
    """

    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="+")
    version = models.ForeignKey(WorkflowVersion, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=100)
    key = models.CharField(max_length=_LONGEST_KEY)
    written = SafeTextField()
    manner = models.CharField(max_length=20, blank=True)
    node = SafeTextField(blank=True)
    label = SafeTextField(blank=True)
    field = SafeTextField(blank=True)
    is_active = models.BooleanField(default=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["kind", "key"], name="dependencies_by_key")]

    def __str__(self) -> str:
        return self.written
