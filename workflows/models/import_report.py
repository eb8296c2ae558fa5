import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from nodepilot.core.fields import SafeTextField, SealedField
from workflows.models.folder import Folder


class ImportReport(models.Model):
    """What came of one import. Until it is confirmed it is a preview, and only holds the upload."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    source = SafeTextField(help_text="The files' names, or the address of the other instance.")
    folder = models.ForeignKey(Folder, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    is_preview = models.BooleanField(default=False)
    # Encrypted, since a file that no export has masked may hold passwords.
    sealed_upload = SealedField(blank=True)
    content = models.TextField(default="{}", help_text="JSON; see workflows/portability/record.py.")
    workflow_count = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.source
