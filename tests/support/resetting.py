"""Empties the database between tests. Django's flush would also make every permission anew, slowly."""

from django.db import connection

from nodepilot.core.append_only import audit_log_unguarded
from nodepilot.core.roles import create_roles
from workflows.models.folder import create_root_folder

_NEVER_CHANGED = {"auth_permission", "django_content_type"}


def reset_database():
    tables = set(connection.introspection.django_table_names(include_views=False)) - _NEVER_CHANGED
    with audit_log_unguarded(connection.alias), connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
        create_roles()
        create_root_folder()
