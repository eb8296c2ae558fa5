import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import nodepilot.core.fields
import triggers.models.sources


class Migration(migrations.Migration):
    dependencies = [("triggers", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="TriggerSource",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("node_id", nodepilot.core.fields.SafeTextField()),
                ("type", models.CharField(max_length=100)),
                ("label", nodepilot.core.fields.SafeTextField()),
                (
                    "summary",
                    nodepilot.core.fields.SafeTextField(blank=True, help_text="What it waits for, in words."),
                ),
                ("cluster", models.CharField(max_length=50)),
                (
                    "is_watched",
                    models.BooleanField(help_text="False for one that is called, such as a webhook."),
                ),
                ("reads_globals", models.BooleanField(default=False)),
                (
                    "fingerprint",
                    models.CharField(help_text="Of the settings that decide when it fires.", max_length=64),
                ),
                (
                    "epoch",
                    models.PositiveIntegerField(
                        default=triggers.models.sources.new_stamp,
                        help_text="Changes when it starts afresh. Every write of a watcher checks it.",
                    ),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(
                        default=triggers.models.sources.new_stamp,
                        help_text="Changes when it must be read again.",
                    ),
                ),
                (
                    "since",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When it was enabled or changed."
                    ),
                ),
                ("cursor_json", models.TextField(blank=True)),
                (
                    "handed_to",
                    models.UUIDField(help_text="The watcher that may carry on from the cursor.", null=True),
                ),
                (
                    "health",
                    models.CharField(
                        choices=[
                            ("starting", "Starting"),
                            ("healthy", "Healthy"),
                            ("failing", "Failing"),
                            ("off", "Off"),
                        ],
                        default="starting",
                        max_length=10,
                    ),
                ),
                ("failing_since", models.DateTimeField(null=True)),
                ("last_error", nodepilot.core.fields.SafeTextField(blank=True)),
                ("last_error_at", models.DateTimeField(null=True)),
                ("next_fire_at", models.DateTimeField(null=True)),
                ("last_fired_at", models.DateTimeField(null=True)),
                ("fires", models.PositiveBigIntegerField(default=0)),
                (
                    "overlaps",
                    models.PositiveBigIntegerField(
                        default=0, help_text="Starts skipped for a run in their way."
                    ),
                ),
                ("last_overlap_at", models.DateTimeField(null=True)),
                (
                    "fires_skipped",
                    models.PositiveBigIntegerField(default=0, help_text="What arose while nobody watched."),
                ),
                ("refusals", models.PositiveBigIntegerField(default=0)),
                (
                    "last_refusal",
                    nodepilot.core.fields.SafeTextField(
                        blank=True, help_text="Why a call was refused. Only for editors."
                    ),
                ),
                ("last_refusal_at", models.DateTimeField(null=True)),
                (
                    "last_run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="executions.execution",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workflows.workflowversion",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="trigger_sources",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "trigger",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SkippedWindow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(db_index=True)),
                ("count", models.PositiveBigIntegerField()),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="skipped_windows",
                        to="triggers.triggersource",
                    ),
                ),
            ],
            options={
                "ordering": ["-end"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WatcherLease",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("cluster", models.CharField(max_length=50)),
                ("cluster_instance", models.UUIDField(null=True)),
                ("host", models.CharField(max_length=255)),
                ("is_leader", models.BooleanField(default=False)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("is_leader", True)), fields=("cluster",), name="one_leader"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(help_text="A digest of what identifies the event.", max_length=64)),
                ("seen_by", models.UUIDField()),
                ("seen_at", models.DateTimeField(db_index=True)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firings",
                        to="triggers.triggersource",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("source", "key"), name="one_firing_per_event")
                ],
            },
        ),
    ]
