from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def take_published_names(apps: Any, schema_editor: Any) -> None:
    """The draft's name and description stay on its version."""
    published = apps.get_model("workflows", "WorkflowVersion").objects.filter(
        pk=OuterRef("published_version")
    )
    apps.get_model("workflows", "Workflow").objects.exclude(published_version=None).update(
        name=Subquery(published.values("name")), description=Subquery(published.values("description"))
    )


class Migration(migrations.Migration):
    dependencies = [("workflows", "0008_machine_checked_with")]

    operations = [migrations.RunPython(take_published_names, migrations.RunPython.noop)]
