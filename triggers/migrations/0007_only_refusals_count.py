from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("triggers", "0006_throttling_and_folded_skips"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="callwindow",
            name="times",
        ),
        migrations.AlterField(
            model_name="callwindow",
            name="refusals",
            field=models.JSONField(default=dict, help_text="Counts, by kind of call and by workflow."),
        ),
    ]
