from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("executions", "0004_alerts"),
        ("workflows", "0005_scenarios"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="execution",
            index=models.Index(
                condition=models.Q(
                    ("scope", ""), models.Q(("mode", "test"), _negated=True), ("completed_at__isnull", False)
                ),
                fields=["outcome", "completed_at", "workflow"],
                name="runs_ended",
            ),
        ),
    ]
