from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("executions", "0006_totals"),
        ("workflows", "0005_scenarios"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="execution",
            index=models.Index(
                condition=models.Q(("scope", ""), models.Q(("mode", "test"), _negated=True)),
                fields=["-created_at"],
                name="whole_runs",
            ),
        ),
        migrations.AddIndex(
            model_name="execution",
            index=models.Index(
                condition=models.Q(("scope", ""), models.Q(("mode", "test"), _negated=True)),
                fields=["workflow", "-created_at"],
                name="whole_runs_of_workflow",
            ),
        ),
    ]
