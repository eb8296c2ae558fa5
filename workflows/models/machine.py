import ipaddress
import re
import ssl
import uuid

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower

from nodepilot.core.fields import SafeTextField
from workflows.models.base import NamedModel

_LABEL = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")


def validate_hostname(text: str) -> None:
    """Nothing may be smuggled into the URL that is built from it."""
    try:
        is_valid = not getattr(ipaddress.ip_address(text), "scope_id", None)
    except ValueError:
        is_valid = len(text) <= 253 and all(map(_LABEL.fullmatch, text.removesuffix(".").split(".")))
    if not is_valid:
        raise ValidationError("Enter a host name or an IP address, without a scheme, port or path.")


def means_the_server(hostname: str, has_credential: bool) -> bool:
    """A loopback host without a credential is not reached over WinRM."""
    try:
        is_loopback = ipaddress.ip_address(hostname.strip("[]")).is_loopback
    except ValueError:
        is_loopback = hostname.lower() in (".", "localhost", "localhost.")
    return is_loopback and not has_credential


def validate_certificates(text: str) -> None:
    if "PRIVATE KEY" in text:
        raise ValidationError("This holds a private key. Enter only the authority's certificate.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValidationError("Enter certificates in PEM form: -----BEGIN CERTIFICATE-----…") from None


class MachineQuerySet(models.QuerySet["Machine"]):
    def called(self, text: str) -> list["Machine"]:
        """By id, else by name, else by host name. More than one means that the text is ambiguous."""
        try:
            return list(self.filter(pk=uuid.UUID(text)))
        except ValueError:
            wanted = Lower(models.Value(text, SafeTextField()))
        found = list(
            self.alias(lower_name=Lower("name"), lower_host=Lower("hostname")).filter(
                models.Q(lower_name=wanted) | models.Q(lower_host=wanted)
            )
        )
        return [machine for machine in found if machine.name.lower() == text.lower()] or found


class Machine(NamedModel):
    """A Windows machine, and how to reach it over WinRM."""

    class Authentication(models.TextChoices):
        NEGOTIATE = "negotiate", "Kerberos where possible, else NTLM"
        KERBEROS = "kerberos", "Kerberos only"
        NTLM = "ntlm", "NTLM only"
        CREDSSP = "credssp", "CredSSP (hands the password to the machine)"

    name = models.CharField(max_length=200, help_text="A step can target it by this name.")
    hostname = models.CharField("host name", max_length=253, validators=[validate_hostname])
    port = models.PositiveIntegerField(
        default=5985,
        validators=[MinValueValidator(1), MaxValueValidator(65535)],
        help_text="WinRM listens on 5985, or on 5986 with TLS.",
    )
    use_tls = models.BooleanField("use TLS", default=False)
    check_certificate = models.BooleanField(default=True, help_text="Without this, anyone can pose as it.")
    ca_certificate = models.TextField(
        "CA certificate",
        blank=True,
        validators=[validate_certificates],
        help_text="In PEM form. If given, only this authority is trusted for the machine.",
    )
    authentication = models.CharField(max_length=10, choices=Authentication, default=Authentication.NEGOTIATE)
    default_credential = models.ForeignKey(
        "Credential", models.PROTECT, null=True, blank=True, related_name="default_for"
    )
    tags = models.CharField(max_length=1000, blank=True)
    checked_at = models.DateTimeField("last test", null=True, editable=False)
    check_error = SafeTextField(blank=True, editable=False)
    checked_with = models.UUIDField(null=True, editable=False, help_text="The credential of the last test.")

    objects = MachineQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        permissions = [("use_machine", "Can use machine in workflows")]
        indexes = [
            models.Index(Lower("name"), name="machines_by_name"),
            models.Index(Lower("hostname"), name="machines_by_host"),
        ]

    @property
    def is_reachable(self) -> bool:
        return self.checked_at is not None and not self.check_error
