import django.db.models.deletion
from django.db import migrations, models

import nodepilot.core.fields


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ErasableDetail",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="erasable",
                        serialize=False,
                        to="core.auditentry",
                    ),
                ),
                ("text", nodepilot.core.fields.SafeTextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AlterModelManagers(
            name="user",
            managers=[],
        ),
        migrations.AddField(
            model_name="user",
            name="deleted_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="session_epoch",
            field=models.PositiveIntegerField(
                default=0, editable=False, help_text="A sign-in is valid only while this stays as it was."
            ),
        ),
    ]
