from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("workflows", "0002_connections_and_calendars")]

    operations = []
