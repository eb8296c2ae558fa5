import uuid

import django.db.models.deletion
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0004_imports"),
    ]

    operations = [
        migrations.CreateModel(
            name="SavedScenario",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", nodepilot.core.fields.SafeTextField()),
                ("text", models.TextField()),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scenarios",
                        to="workflows.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "scenario",
                "ordering": ["name"],
                "default_permissions": (),
            },
        ),
    ]
