import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("executions", "0003_agent_runs"),
        ("workflows", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AlertMark",
            fields=[
                ("run_id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(help_text="The run's.")),
                ("is_awaited", models.BooleanField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AlertScan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "since",
                    models.DateTimeField(
                        help_text="Each run that was created before this is counted or marked."
                    ),
                ),
                ("next_since", models.DateTimeField()),
                (
                    "checked_at",
                    models.DateTimeField(
                        help_text="When the conditions without a run's end were.", null=True
                    ),
                ),
                (
                    "first_seen",
                    models.JSONField(
                        default=dict, help_text="POSIX times, for faults that have none of their own."
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AlertRule",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=200)),
                ("is_enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "condition",
                    models.CharField(
                        choices=[
                            ("streak", "Several bad runs in a row"),
                            ("noSuccess", "No success within a period"),
                            ("longRun", "A run takes too long"),
                            ("unhealthyTrigger", "A trigger is unhealthy"),
                            ("credentialOnHold", "A credential is on hold"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "runs",
                    models.PositiveSmallIntegerField(
                        default=3,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                (
                    "seconds",
                    models.PositiveIntegerField(
                        default=0, validators=[django.core.validators.MaxValueValidator(31622400)]
                    ),
                ),
                ("partial_is_bad", models.BooleanField(default=True)),
                ("emails", models.JSONField(blank=True, default=list)),
                ("sealed_webhook_url", models.TextField(blank=True, editable=False)),
                ("webhook_host", nodepilot.core.fields.SafeTextField(blank=True, editable=False)),
                ("sealed_webhook_secret", models.TextField(blank=True, editable=False)),
                (
                    "author_name",
                    models.CharField(
                        blank=True,
                        editable=False,
                        help_text="Tells a deleted account from the system.",
                        max_length=150,
                    ),
                ),
                (
                    "armed_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        editable=False,
                        help_text="Earlier runs are ignored.",
                    ),
                ),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "author",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "folder",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workflows.folder",
                    ),
                ),
                (
                    "notify_workflow",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="workflows.workflow",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AlertIncident",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "key",
                    models.CharField(
                        help_text="The workflow, trigger or credential that it is about.", max_length=100
                    ),
                ),
                (
                    "run_id",
                    models.UUIDField(help_text="No foreign key: the incident outlives the run.", null=True),
                ),
                ("summary", nodepilot.core.fields.SafeTextField()),
                (
                    "detail",
                    nodepilot.core.fields.SafeTextField(
                        blank=True, help_text="An error's text, for those who may edit the workflow."
                    ),
                ),
                ("opened_at", models.DateTimeField(db_index=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("resolution", nodepilot.core.fields.SafeTextField(blank=True)),
                (
                    "workflow",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="workflows.workflow",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incidents",
                        to="executions.alertrule",
                    ),
                ),
            ],
            options={
                "verbose_name": "incident",
                "ordering": ["-opened_at"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AlertDelivery",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "event",
                    models.CharField(
                        choices=[("alert", "Alert"), ("allClear", "All clear"), ("test", "Test")],
                        max_length=10,
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[("email", "Email"), ("webhook", "Webhook"), ("workflow", "Workflow")],
                        max_length=10,
                    ),
                ),
                ("email", nodepilot.core.fields.SafeTextField(blank=True)),
                ("message_json", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("pending", "Pending"), ("sent", "Sent"), ("failed", "Failed")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                (
                    "attempts",
                    models.PositiveIntegerField(
                        default=0, help_text="Rises with each claim; the result checks it."
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(help_text="Set while it is pending.", null=True)),
                ("give_up_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", nodepilot.core.fields.SafeTextField(blank=True)),
                ("run_id", models.UUIDField(help_text="The run that it started.", null=True)),
                (
                    "after",
                    models.ForeignKey(
                        help_text="The message that it must not overtake.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="executions.alertdelivery",
                    ),
                ),
                (
                    "incident",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="executions.alertincident",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="executions.alertrule",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "alert deliveries",
                "ordering": ["-created_at"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AlertTally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("streak", models.PositiveIntegerField(default=0)),
                (
                    "succeeded_at",
                    models.DateTimeField(help_text="The last success, or when the watch began."),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="executions.alertrule",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.workflow"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="alertrule",
            constraint=models.CheckConstraint(
                condition=models.Q(("workflow__isnull", True), ("folder__isnull", True), _connector="XOR"),
                name="alert_on_workflow_or_folder",
            ),
        ),
        migrations.AddConstraint(
            model_name="alertincident",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at__isnull", True)),
                fields=("rule", "key"),
                name="one_open_incident",
            ),
        ),
        migrations.AddIndex(
            model_name="alertdelivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="alerts_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="alerttally",
            constraint=models.UniqueConstraint(fields=("rule", "workflow"), name="one_tally_per_workflow"),
        ),
    ]
