import uuid

import django.core.validators
import django.db.models.functions.text
from django.db import migrations, models

import workflows.models.calendar
import workflows.models.machine


class Migration(migrations.Migration):
    dependencies = [("workflows", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Calendar",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "name",
                    models.CharField(help_text="Steps and schedules use it by this name.", max_length=200),
                ),
                ("description", models.CharField(blank=True, max_length=1000)),
                (
                    "country",
                    models.CharField(
                        blank=True, help_text="Whose public holidays are days off.", max_length=2
                    ),
                ),
                (
                    "subdivision",
                    models.CharField(
                        blank=True,
                        help_text="The code of a state or province that has holidays of its own.",
                        max_length=50,
                    ),
                ),
                (
                    "weekend_days",
                    models.JSONField(
                        blank=True,
                        default=workflows.models.calendar.usual_weekend,
                        help_text="Monday is 1, Sunday is 7.",
                    ),
                ),
                (
                    "own_dates",
                    models.JSONField(
                        blank=True, default=dict, help_text="More days off: a name by ISO date."
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"), name="unique_calendar_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "name",
                    models.CharField(help_text="Steps and triggers use it by this name.", max_length=200),
                ),
                ("description", models.CharField(blank=True, max_length=1000)),
                (
                    "provider",
                    models.CharField(
                        choices=[
                            ("postgres", "PostgreSQL"),
                            ("sqlserver", "SQL Server"),
                            ("sqlite", "SQLite"),
                        ],
                        default="postgres",
                        max_length=10,
                    ),
                ),
                (
                    "host",
                    models.CharField(
                        blank=True,
                        help_text="For SQL Server also host\\instance. Empty for SQLite.",
                        max_length=300,
                    ),
                ),
                (
                    "port",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Empty for the usual one.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "database",
                    models.CharField(
                        blank=True,
                        help_text="For SQLite, the full path of the file on the workers.",
                        max_length=1000,
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        blank=True,
                        help_text="Empty on SQL Server: the worker's own account.",
                        max_length=255,
                        verbose_name="user name",
                    ),
                ),
                ("sealed_password", models.TextField(blank=True, editable=False)),
                (
                    "tls",
                    models.CharField(
                        choices=[
                            ("verify-full", "Encrypt, and check the certificate and the host name"),
                            ("verify-ca", "Encrypt, and check only the certificate's authority (PostgreSQL)"),
                            ("require", "Encrypt, but trust any certificate"),
                            ("disable", "Do not encrypt"),
                        ],
                        default="verify-full",
                        max_length=12,
                        verbose_name="TLS",
                    ),
                ),
                (
                    "ca_certificate",
                    models.TextField(
                        blank=True,
                        help_text="PostgreSQL only, in PEM form. If given, only this authority is trusted.",
                        validators=[workflows.models.machine.validate_certificates],
                        verbose_name="CA certificate",
                    ),
                ),
                (
                    "is_read_only",
                    models.BooleanField(
                        default=False,
                        help_text="Every statement runs in a read-only transaction.",
                        verbose_name="only for reading",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "permissions": [("use_connection", "Can use connection in workflows")],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"), name="unique_connection_name"
                    )
                ],
            },
        ),
    ]
