import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0002_connections_and_calendars"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=200)),
                ("is_enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "transport",
                    models.CharField(
                        choices=[
                            ("stdio", "A program on the worker's host (stdio)"),
                            ("streamableHttp", "A URL (streamable HTTP)"),
                        ],
                        default="stdio",
                        max_length=20,
                    ),
                ),
                (
                    "command",
                    models.CharField(blank=True, help_text="The program's absolute path.", max_length=2000),
                ),
                ("arguments", models.JSONField(blank=True, default=list)),
                (
                    "endpoint",
                    models.CharField(
                        blank=True, help_text="Such as https://mcp.example.com/mcp.", max_length=2000
                    ),
                ),
                ("sealed_secrets", models.TextField(blank=True, editable=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
            ],
            options={
                "verbose_name": "MCP server",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="ModelProfile",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "base_url",
                    models.CharField(
                        help_text="What comes before /chat/completions, such as http://localhost:11434/v1.",
                        max_length=2000,
                        verbose_name="base URL",
                    ),
                ),
                ("model", models.CharField(help_text="The model's name at that endpoint.", max_length=200)),
                ("sealed_api_key", models.TextField(blank=True, editable=False)),
                (
                    "max_tokens",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Empty leaves it to the endpoint.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="most tokens in a reply",
                    ),
                ),
                (
                    "temperature",
                    models.FloatField(
                        blank=True,
                        help_text="From 0 to 2. Empty leaves it to the endpoint.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2),
                        ],
                    ),
                ),
                (
                    "timeout_seconds",
                    models.PositiveIntegerField(
                        default=120,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for a reply",
                    ),
                ),
                ("is_active", models.BooleanField(default=False, editable=False, verbose_name="active")),
                ("is_enabled", models.BooleanField(default=True, editable=False, verbose_name="switched on")),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("is_active", True)),
                        fields=("is_active",),
                        name="one_active_model_profile",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Skill",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(editable=False, max_length=64)),
                (
                    "version",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9._-]+\\Z", "Use only letters, digits, '.', '_' and '-'."
                            )
                        ],
                    ),
                ),
                ("description", nodepilot.core.fields.SafeTextField(editable=False)),
                ("instructions", nodepilot.core.fields.SafeTextField(blank=True, editable=False)),
                ("sha256", models.CharField(editable=False, max_length=64, verbose_name="SHA-256")),
                ("package", models.BinaryField()),
                ("is_enabled", models.BooleanField(default=True, editable=False, verbose_name="enabled")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
            ],
            options={
                "ordering": ["name", "created_at"],
                "constraints": [
                    models.UniqueConstraint(fields=("name", "version"), name="one_package_per_version")
                ],
            },
        ),
        migrations.CreateModel(
            name="ToolApproval",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("tool_name", models.CharField(max_length=200)),
                ("server_updated_at", models.DateTimeField()),
                ("contract_sha256", models.CharField(max_length=64)),
                ("approved_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="approvals",
                        to="workflows.mcpserver",
                    ),
                ),
            ],
            options={
                "ordering": ["tool_name"],
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("server", "tool_name"), name="one_approval_per_tool")
                ],
            },
        ),
    ]
