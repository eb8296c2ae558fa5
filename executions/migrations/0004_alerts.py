from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("executions", "0003_agent_runs")]

    operations = []
