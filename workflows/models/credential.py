import uuid

from django.db import models

from nodepilot.core.fields import SafeTextField, SecretField
from workflows.host_patterns import matches, patterns_in, validate_patterns
from workflows.models.base import NamedModel
from workflows.models.machine import Machine


class CredentialQuerySet(models.QuerySet["Credential"]):
    def with_id(self, text: str) -> "Credential | None":
        try:
            return self.filter(pk=uuid.UUID(text)).first()
        except ValueError:
            return None


class Credential(NamedModel):
    """An account. Its password can be written but never read back."""

    domain = models.CharField(max_length=255, blank=True, help_text="Empty for a local account or a UPN.")
    username = models.CharField("user name", max_length=255)
    sealed_password = SecretField()
    expires_at = models.DateTimeField(null=True, blank=True, help_text="A reminder; nothing is refused.")
    # A flag of its own, so that deleting the last listed machine does not lift the restriction.
    is_restricted = models.BooleanField(
        "only for certain machines",
        default=False,
        help_text="Then it is sent nowhere else, whatever a workflow or the host patterns say.",
    )
    machines = models.ManyToManyField(Machine, blank=True, related_name="tied_credentials")
    host_patterns = models.CharField(
        max_length=4000,
        blank=True,
        validators=[validate_patterns],
        help_text="Such as *.corp.example, 10.0.0.0/8. A host that a run's data names gets this credential "
        "only if it matches one, or is a registered machine.",
    )

    # The lockout guard's state; see executions/remote/guard.py.
    revision = models.PositiveIntegerField(default=1, editable=False)
    last_logon_at = models.DateTimeField(null=True, editable=False)
    kerberos_worked = models.BooleanField(default=False, editable=False)
    held_at = models.DateTimeField("on hold since", null=True, editable=False)
    hold_reason = SafeTextField(blank=True, editable=False)
    turn_ticket = models.UUIDField(null=True, editable=False)
    turn_expires_at = models.DateTimeField(null=True, editable=False)

    objects = CredentialQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        permissions = [
            ("use_credential", "Can use credential in workflows"),
            ("release_credential", "Can release a credential from its hold"),
        ]

    def fits_pattern(self, host: str) -> bool:
        return any(matches(pattern, host) for pattern in patterns_in(self.host_patterns))

    def refusal_of_data_host(self, host: str) -> str:
        return (
            f"The credential '{self}' is not sent to '{host}', since that host comes from the run's data. "
            "Register it as a machine, or add it to the credential's host patterns."
        )

    @property
    def account(self) -> str:
        return f"{self.domain}\\{self.username}" if self.domain else self.username
