import uuid

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from nodepilot.core.fields import SafeTextField


class User(AbstractUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)


class AuditEntry(models.Model):
    """Who did what. It holds names instead of foreign keys, so that it outlives what it describes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150, blank=True, help_text="Empty for the command line.")
    action = models.CharField(max_length=50)
    object_id = models.UUIDField(db_index=True)
    object_name = SafeTextField()
    detail = SafeTextField(blank=True)

    class Meta:
        ordering = ["-at"]
        default_permissions = ["view"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.action}: {self.object_name}"


class ClusterHeartbeat(models.Model):
    """One running django-q2 cluster. A task writes it, so it proves that the cluster still runs tasks."""

    id = models.UUIDField(primary_key=True, editable=False)
    name = models.CharField(max_length=100)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"{self.name} on {self.host}"
