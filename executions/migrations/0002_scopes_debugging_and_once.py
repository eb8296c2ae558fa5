import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("executions", "0001_initial"),
        ("workflows", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="execution",
            name="scope",
            field=models.TextField(
                blank=True, help_text="For an inline body: the ids of its loops, as JSON."
            ),
        ),
        migrations.AddField(
            model_name="execution",
            name="sealed_debugging",
            field=models.TextField(blank=True, help_text="What a person changed in a debug run or test."),
        ),
        migrations.AddField(
            model_name="execution",
            name="trigger_node",
            field=nodepilot.core.fields.SafeTextField(
                blank=True, help_text="The id of the trigger that fired, unless manual."
            ),
        ),
        migrations.AddField(
            model_name="signal",
            name="sealed_resume",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="step",
            name="paused_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="step",
            name="variables_json",
            field=nodepilot.core.fields.SafeTextField(
                blank=True, help_text="What it could read when it was paused."
            ),
        ),
        migrations.AlterField(
            model_name="execution",
            name="mode",
            field=models.CharField(
                choices=[("normal", "Normal"), ("draft", "Draft"), ("debug", "Debug"), ("test", "Test")],
                default="normal",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="signal",
            name="kind",
            field=models.CharField(
                choices=[("cancel", "Cancel"), ("child_ended", "Child Ended"), ("resume", "Resume")],
                max_length=20,
            ),
        ),
        migrations.CreateModel(
            name="OnceKey",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "digest",
                    models.CharField(help_text="Of the step's place and the real key.", max_length=64),
                ),
                ("node_id", nodepilot.core.fields.SafeTextField(verbose_name="step")),
                ("key", nodepilot.core.fields.SafeTextField(help_text="Masked and cut.")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("claimed", "Under way"),
                            ("unknown", "Outcome unknown"),
                            ("done", "Done"),
                            ("skipped", "Skipped by a person"),
                        ],
                        default="claimed",
                        max_length=10,
                    ),
                ),
                ("holder_position", models.PositiveIntegerField(null=True)),
                (
                    "run_id",
                    models.UUIDField(
                        help_text="The run that last tried the effect. It may be gone.", null=True
                    ),
                ),
                (
                    "note",
                    nodepilot.core.fields.SafeTextField(
                        blank=True, help_text="Why the outcome is unknown, or who decided."
                    ),
                ),
                ("sealed_result", models.TextField(blank=True)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "holder",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="executions.execution",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="once_keys",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "once-key",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("holder__isnull", False)), fields=["holder"], name="keys_held"
                    ),
                    models.Index(fields=["state", "-changed_at"], name="keys_by_state"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("workflow", "digest"), name="one_effect_per_key")
                ],
            },
        ),
    ]
