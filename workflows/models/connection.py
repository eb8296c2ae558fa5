from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower

from nodepilot.core.fields import SecretField
from workflows.models.base import NamedModel, NamedQuerySet
from workflows.models.machine import validate_certificates


class Connection(NamedModel):
    """A database that steps and triggers name in `connectionRef`. Its password is never read back."""

    class Provider(models.TextChoices):
        POSTGRES = "postgres", "PostgreSQL"
        SQLSERVER = "sqlserver", "SQL Server"
        SQLITE = "sqlite", "SQLite"

    class Tls(models.TextChoices):
        VERIFY_FULL = "verify-full", "Encrypt, and check the certificate and the host name"
        VERIFY_CA = "verify-ca", "Encrypt, and check only the certificate's authority (PostgreSQL)"
        REQUIRE = "require", "Encrypt, but trust any certificate"
        DISABLE = "disable", "Do not encrypt"

    name = models.CharField(max_length=200, help_text="Steps and triggers use it by this name.")
    description = models.CharField(max_length=1000, blank=True)
    provider = models.CharField(max_length=10, choices=Provider, default=Provider.POSTGRES)
    host = models.CharField(
        max_length=300, blank=True, help_text="For SQL Server also host\\instance. Empty for SQLite."
    )
    port = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(65535)],
        help_text="Empty for the usual one.",
    )
    database = models.CharField(
        max_length=1000, blank=True, help_text="For SQLite, the full path of the file on the workers."
    )
    username = models.CharField(
        "user name", max_length=255, blank=True, help_text="Empty on SQL Server: the worker's own account."
    )
    sealed_password = SecretField(blank=True, masked_in_runs=False)
    tls = models.CharField("TLS", max_length=12, choices=Tls, default=Tls.VERIFY_FULL)
    ca_certificate = models.TextField(
        "CA certificate",
        blank=True,
        validators=[validate_certificates],
        help_text="PostgreSQL only, in PEM form. If given, only this authority is trusted.",
    )
    is_read_only = models.BooleanField(
        "only for reading", default=False, help_text="Every statement runs in a read-only transaction."
    )

    objects = NamedQuerySet["Connection"].as_manager()

    class Meta:
        ordering = ["name"]
        permissions = [("use_connection", "Can use connection in workflows")]
        constraints = [models.UniqueConstraint(Lower("name"), name="unique_connection_name")]

    @property
    def place(self) -> str:
        if self.provider == self.Provider.SQLITE:
            return self.database
        return self.host + (f":{self.port}" if self.port else "") + (self.database and f"/{self.database}")
