import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("executions", "0002_scopes_debugging_and_once"),
    ]

    operations = [
        migrations.CreateModel(
            name="AgentRun",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("position", models.PositiveIntegerField(help_text="The position of its step.")),
                ("node_id", nodepilot.core.fields.SafeTextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("Running", "Running"),
                            ("Succeeded", "Succeeded"),
                            ("Failed", "Failed"),
                            ("Cancelled", "Cancelled"),
                            ("Interrupted", "Interrupted"),
                        ],
                        default="Running",
                        max_length=12,
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_event_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("event_count", models.PositiveIntegerField(default=0)),
                ("result", nodepilot.core.fields.SafeTextField(blank=True)),
                ("error", nodepilot.core.fields.SafeTextField(blank=True)),
                ("outcome", models.CharField(default="unassessed", max_length=12)),
                ("outcome_reason", nodepilot.core.fields.SafeTextField(blank=True)),
                ("model_calls", models.PositiveIntegerField(default=0)),
                ("tool_calls", models.PositiveIntegerField(default=0)),
                ("delegations", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(null=True)),
                ("output_tokens", models.PositiveBigIntegerField(null=True)),
                (
                    "execution",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agent_runs",
                        to="executions.execution",
                    ),
                ),
            ],
            options={
                "ordering": ["started_at"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AgentEvent",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("sequence", models.PositiveIntegerField(help_text="From 1, without gaps.")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("member_id", nodepilot.core.fields.SafeTextField(blank=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("model_call", "Model Call"),
                            ("model_reply", "Model Reply"),
                            ("tool_call", "Tool Call"),
                            ("tool_result", "Tool Result"),
                            ("tool_refused", "Tool Refused"),
                            ("tool_failed", "Tool Failed"),
                            ("delegation", "Delegation"),
                            ("answer", "Answer"),
                            ("notice", "Notice"),
                            ("end", "End"),
                        ],
                        max_length=20,
                    ),
                ),
                ("tool_name", nodepilot.core.fields.SafeTextField(blank=True)),
                ("content", nodepilot.core.fields.SafeTextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="executions.agentrun",
                    ),
                ),
            ],
            options={
                "ordering": ["sequence"],
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("run", "sequence"), name="one_event_per_sequence")
                ],
            },
        ),
    ]
