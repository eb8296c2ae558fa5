import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("triggers", "0002_sources"),
        ("workflows", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="callwindow",
            name="webhook_times",
            field=models.JSONField(default=list, help_text="The same for webhooks, which count apart."),
        ),
        migrations.CreateModel(
            name="AcceptedDelivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(help_text="Of the id, which can be any text.", max_length=44)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("workflow", "digest"), name="one_run_per_delivery")
                ],
            },
        ),
    ]
