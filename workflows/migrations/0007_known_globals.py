import re
from typing import Any

from django.db import migrations, models


def note_todays_globals(apps: Any, schema_editor: Any) -> None:
    """Those of the day of publishing are not known any more."""
    rows = apps.get_model("workflows", "GlobalVariable").objects.using(schema_editor.connection.alias)
    names = {name.lower() for name in rows.values_list("name", flat=True)}
    versions = apps.get_model("workflows", "WorkflowVersion").objects.using(schema_editor.connection.alias)
    for pk, text in versions.exclude(published_at=None).values_list("pk", "definition_json").iterator(100):
        if named := names.intersection(re.findall(r"\w+", text.lower())):
            versions.filter(pk=pk).update(known_globals=sorted(named))


class Migration(migrations.Migration):
    dependencies = [("workflows", "0006_host_patterns")]

    operations = [
        migrations.AddField(
            model_name="workflowversion",
            name="known_globals",
            field=models.JSONField(
                default=list,
                help_text="The globals that it named and that existed at publishing, in lower case.",
            ),
        ),
        migrations.RunPython(note_todays_globals, migrations.RunPython.noop),
    ]
