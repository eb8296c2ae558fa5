from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("executions", "0002_scopes_debugging_and_once")]

    operations = []
