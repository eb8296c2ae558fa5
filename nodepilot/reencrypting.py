"""Moves everything that is stored encrypted to the first key, so that the others can be dropped."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.db import transaction
from django.db.models import QuerySet

from nodepilot.core.crypto import cipher
from workflows.models import GlobalVariable

_ROWS_PER_TRANSACTION = 100


def reencrypt() -> tuple[int, Counter[str]]:
    """Safe while workers run. Returns how many values moved, and how many of what no key could read."""
    moved, unreadable = 0, Counter[str]()
    for rows, column in _encrypted_columns():
        keys = list(rows.exclude(**{column: ""}).order_by().values_list("pk", flat=True))
        for start in range(0, len(keys), _ROWS_PER_TRANSACTION):
            some = rows.filter(pk__in=keys[start : start + _ROWS_PER_TRANSACTION]).exclude(**{column: ""})
            with transaction.atomic():
                for pk, old in list(some.values_list("pk", column)):
                    try:
                        new = cipher().rotate(old).decode()
                    except InvalidToken:
                        unreadable[str(rows.model._meta.verbose_name)] += 1
                    else:
                        # A value that was written in the meantime has the first key already.
                        moved += rows.filter(pk=pk, **{column: old}).update(**{column: new})
    return moved, unreadable


def _encrypted_columns() -> Iterator[tuple[QuerySet[Any], str]]:
    yield GlobalVariable.objects.filter(is_secret=True), "stored_value"
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if field.name.startswith("sealed_"):
                yield model._default_manager.all(), field.name
