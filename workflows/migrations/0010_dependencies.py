import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0009_published_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dependency",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=100)),
                ("key", models.CharField(max_length=255)),
                ("written", nodepilot.core.fields.SafeTextField()),
                ("manner", models.CharField(blank=True, max_length=20)),
                ("node", nodepilot.core.fields.SafeTextField(blank=True)),
                ("label", nodepilot.core.fields.SafeTextField(blank=True)),
                ("field", nodepilot.core.fields.SafeTextField(blank=True)),
                ("is_active", models.BooleanField(default=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RemoveField(
            model_name="workflowversion",
            name="targets",
        ),
        migrations.AddIndex(
            model_name="machine",
            index=models.Index(django.db.models.functions.text.Lower("name"), name="machines_by_name"),
        ),
        migrations.AddIndex(
            model_name="machine",
            index=models.Index(django.db.models.functions.text.Lower("hostname"), name="machines_by_host"),
        ),
        migrations.AddField(
            model_name="dependency",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.workflowversion"
            ),
        ),
        migrations.AddField(
            model_name="dependency",
            name="workflow",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workflows.workflow"
            ),
        ),
        migrations.AddIndex(
            model_name="dependency",
            index=models.Index(fields=["kind", "key"], name="dependencies_by_key"),
        ),
    ]
