"""Looks for values where nobody may find them."""

from django.apps import apps

from executions.masking import family


def leaks(*values, tables=None):
    """The columns, of all tables, that hold one of the values unencrypted."""
    return sorted(
        {
            f"{model.__name__}.{column}: {value}"
            for model in tables or apps.get_models()
            for row in model._base_manager.values()
            for column, stored in row.items()
            for value in values
            if not column.startswith("sealed_") and value in str(stored)
        }
    )


def forget_families():
    """As a new process would have."""
    family._recent.clear()
    family._in_use.clear()
