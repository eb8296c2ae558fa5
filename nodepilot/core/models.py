import uuid
from datetime import datetime
from itertools import count
from typing import Any, ClassVar, NoReturn

from axes.models import AccessAttempt
from django.contrib.auth.models import AbstractUser, UserManager
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models import Q
from django.db.models.deletion import get_candidate_relations_to_delete
from django.dispatch import Signal
from django.utils import timezone
from django.utils.crypto import salted_hmac

from nodepilot.core.bearer_secrets import MOST_NAME_CHARACTERS
from nodepilot.core.errors import Conflict, NotFound, Refusal
from nodepilot.core.fields import SafeTextField

APPEND_ONLY = "The audit log is append-only."

account_deleted = Signal()
"""Sent with `user`, for what an account holds without owning it, such as a lock."""

_DECIDES_ACCESS = {"password", "is_active", "is_staff", "is_superuser"}


class UserQuerySet(models.QuerySet["User"]):
    @transaction.atomic
    def delete(self) -> tuple[int, dict[str, int]]:
        deleted = sum(user.delete()[0] for user in self)
        return deleted, {self.model._meta.label: deleted}


class Accounts(UserManager["User"]):
    """Without the deleted ones. Foreign keys still lead to those."""

    use_in_migrations = False

    def get_queryset(self) -> UserQuerySet:
        return UserQuerySet(self.model, using=self._db).filter(deleted_at=None)


class User(AbstractUser):
    """Pages and commands all save and delete through these methods, so the rules for accounts are here."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    session_epoch = models.PositiveIntegerField(
        default=0, editable=False, help_text="A sign-in is valid only while this stays as it was."
    )
    deleted_at = models.DateTimeField(null=True, editable=False)

    objects: ClassVar[Accounts] = Accounts()

    _password: str | None
    _password_was_disabled = False
    was_inactive = False
    """While it is saved: it is deactivated now, or was until now."""

    def save(self, *args: Any, **kwargs: Any) -> None:
        fields = kwargs.get("update_fields")
        with transaction.atomic():
            if not self._state.adding and (fields is None or _DECIDES_ACCESS & set(fields)):
                stored = self._hold_and_check()
                self.was_inactive = not (stored.is_active and self.is_active)
                # From the stored row, so that saving an older copy revives nothing.
                self.session_epoch = stored.session_epoch + self.was_inactive
                kwargs["update_fields"] = fields and [*fields, "session_epoch"]
            super().save(*args, **kwargs)
        self._password_was_disabled = self.was_inactive = False

    @transaction.atomic
    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        """The row stays with nothing but the name, for the versions and runs that point to it."""
        name, self.is_active = self.username, False
        self._hold_and_check()
        for link in get_candidate_relations_to_delete(self._meta):  # type: ignore[arg-type]
            if link.on_delete is models.CASCADE:  # type: ignore[attr-defined]
                link.related_model._base_manager.filter(**{link.field.name: self}).delete()  # type: ignore[attr-defined,union-attr]
        account_deleted.send(User, user=self)
        # No account can have a name with brackets, and a new one may take the plain name.
        names = (f"{name[:135]} (deleted{f' {number}' if number > 1 else ''})" for number in count(1))
        self.username = next(each for each in names if not User._base_manager.filter(username=each).exists())
        self.first_name = self.last_name = self.email = ""
        self.is_staff = self.is_superuser = False
        self.deleted_at = timezone.now()
        self.set_unusable_password()
        self.save()
        return 1, {self._meta.label: 1}

    def clean(self) -> None:
        super().clean()
        if not self._state.adding:
            try:
                with transaction.atomic():
                    self._hold_and_check()
            except Refusal as refusal:
                raise ValidationError(str(refusal)) from None

    @property
    def has_new_password(self) -> bool:
        """Until it is saved. Django's rehashing of the same password does not count."""
        return self._password is not None or self._password_was_disabled

    @property
    def session_secret(self) -> str:
        """Cookies and the tokens of a login are derived from this, and end when it changes."""
        return f"{self.password}${self.session_epoch}" if self.session_epoch else self.password

    def set_unusable_password(self) -> None:
        super().set_unusable_password()
        self._password_was_disabled = True

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        # Django's own salt. Another would end every session.
        salt = "django.contrib.auth.models.AbstractBaseUser.get_session_auth_hash"
        return salted_hmac(salt, self.session_secret, secret=secret, algorithm="sha256").hexdigest()

    @property
    def _can_administer(self) -> bool:
        return self.is_superuser and self.is_active and self.is_staff and self.has_usable_password()

    def _hold_and_check(self) -> "User":
        """The stored row. All superusers are locked with it, or two could remove each other at once."""
        held = User.objects.filter(Q(pk=self.pk) | Q(is_superuser=True)).select_for_update(no_key=True)
        others = {user.pk: user for user in held.order_by("pk")}
        if (stored := others.pop(self.pk, None)) is None:
            raise NotFound("This user has been deleted.")
        if stored._can_administer and not any(user._can_administer for user in (self, *others.values())):
            raise Conflict(
                f"{stored.username} is the last superuser who can sign in, and must stay active, "
                "with staff status and a password. Make another superuser first."
            )
        return stored


class ApiTokenQuerySet(models.QuerySet["ApiToken"]):
    def live(self, now: datetime | None = None) -> "ApiTokenQuerySet":
        return self.filter(revoked_at=None, expires_at__gt=now or timezone.now())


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

    @property
    def whole_detail(self) -> str:
        return f"{self.detail} ({self.erasable})" if hasattr(self, "erasable") else self.detail


class ErasableDetail(models.Model):
    """Values that may yet be declared secret. They lie beside their entry, since that can never change."""

    entry = models.OneToOneField(AuditEntry, models.CASCADE, primary_key=True, related_name="erasable")
    text = SafeTextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.text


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


class SentForm(models.Model):
    """A form of the admin that has been sent, and the answer that a repeat of it gets."""

    digest = models.CharField(primary_key=True, max_length=64)
    sent_at = models.DateTimeField(default=timezone.now, db_index=True)
    location = models.TextField(blank=True, help_text="Empty until it has been answered.")
    messages = models.JSONField(default=list)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"form sent at {self.sent_at}"
