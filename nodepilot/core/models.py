import uuid
from typing import Any, NoReturn

from axes.models import AccessAttempt
from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from nodepilot.core.bearer_secrets import MOST_NAME_CHARACTERS
from nodepilot.core.fields import SafeTextField

APPEND_ONLY = "The audit log is append-only."


class User(AbstractUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)

    _password: str | None
    _password_was_disabled = False

    @property
    def has_new_password(self) -> bool:
        """Until it is saved. Django's rehashing of the same password does not count."""
        return self._password is not None or self._password_was_disabled

    def set_unusable_password(self) -> None:
        super().set_unusable_password()
        self._password_was_disabled = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        self._password_was_disabled = False


class ApiTokenQuerySet(models.QuerySet["ApiToken"]):
    def live(self) -> "ApiTokenQuerySet":
        return self.filter(revoked_at=None, expires_at__gt=timezone.now())


class ApiToken(models.Model):
    """A named token that acts as its user. The short-lived ones from /api/auth/login are knox's."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=MOST_NAME_CHARACTERS)
    digest = models.CharField(max_length=44, unique=True, editable=False)
    made_with = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    objects = ApiTokenQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "API token"
        # Everyone has these two for their own tokens.
        default_permissions = ()
        permissions = [
            ("view_apitoken", "Can view everyone's API tokens"),
            ("delete_apitoken", "Can revoke everyone's API tokens"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "Revoked"
        return "Active" if self.expires_at > timezone.now() else "Expired"


class FailedSignIn(AccessAttempt):
    """django-axes' count for one name and address, with permissions and a page of our own."""

    class Meta:
        proxy = True
        verbose_name = "failed sign-in"
        default_permissions = ()
        permissions = [
            ("view_failedsignin", "Can view failed sign-ins"),
            ("delete_failedsignin", "Can lift lockouts"),
        ]


class AuditEntryQuerySet(models.QuerySet["AuditEntry"]):
    def update(self, **changes: Any) -> NoReturn:
        raise TypeError(APPEND_ONLY)

    def delete(self) -> NoReturn:
        raise TypeError(APPEND_ONLY)

    # As in Django, the manager does not get this method.
    delete.queryset_only = True  # type: ignore[attr-defined]


class AuditEntry(models.Model):
    """Who did what. It holds names instead of foreign keys, so that it outlives what it describes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(
        max_length=150, blank=True, help_text="Empty for the command line and the system."
    )
    action = models.CharField(max_length=50)
    object_id = models.UUIDField(null=True, db_index=True)
    object_name = SafeTextField()
    detail = SafeTextField(blank=True)

    objects = AuditEntryQuerySet.as_manager()

    class Meta:
        ordering = ["-at"]
        indexes = [models.Index(fields=["actor", "-at"], name="audit_by_actor")]
        default_permissions = ["view"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.action}: {self.object_name}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError(APPEND_ONLY)
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(APPEND_ONLY)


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
