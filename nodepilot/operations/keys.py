"""The keys of stored secrets: moving everything to the first one, and checking that this host has them."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from executions.models import Execution
from nodepilot.core.crypto import cipher
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import sealed_fields

_ROWS_PER_TRANSACTION = 100
_MOST_ROUNDS = 4
_VALUES_PER_COLUMN = 1000


def reencrypt() -> tuple[int, Counter[str]]:
    """Safe while workers run. Returns how many values moved, and how many of what no key could read.

    It goes round until it finds nothing to move, since a retry copies its inputs as they are encrypted.
    """
    moved_in_all = 0
    for _ in range(_MOST_ROUNDS):
        moved, unreadable = _one_round()
        if not moved:
            return moved_in_all, unreadable
        moved_in_all += moved
    raise Refusal(
        "Some process still encrypts with an old key, so keep that key. "
        "Restart every process with the new key first in the list, then run this again."
    )


def _one_round() -> tuple[int, Counter[str]]:
    keys, first = cipher(), MultiFernet([Fernet(settings.NODEPILOT_ENCRYPTION_KEYS[0])])
    moved, unreadable = 0, Counter[str]()
    for rows, column in encrypted_columns():
        pks = list(rows.values_list("pk", flat=True))
        for start in range(0, len(pks), _ROWS_PER_TRANSACTION):
            some = rows.filter(pk__in=pks[start : start + _ROWS_PER_TRANSACTION])
            stale = [row for row in some.values_list("pk", column) if not is_readable(row[1], first)]
            if not stale:
                continue
            with transaction.atomic():
                for pk, old in stale:
                    try:
                        new = keys.rotate(old).decode()
                    except InvalidToken:
                        unreadable[str(rows.model._meta.verbose_name)] += 1
                    else:
                        # A value that was written in the meantime must not be replaced.
                        moved += rows.filter(pk=pk, **{column: old}).update(**{column: new})
    return moved, unreadable


def encrypted_columns() -> Iterator[tuple[QuerySet[Any], str]]:
    return ((field.rows(), field.name) for field in sealed_fields())


def encrypted_places(label: str, columns: Sequence[str]) -> Callable[[Sequence[Any]], list[int]]:
    """The same for bare rows of a table: a function that says where in a row the encrypted values are."""
    flags_by_place = {
        columns.index(field.name): columns.index(field.only_if or field.name)
        for field in sealed_fields()
        # A table of an earlier release may lack the column.
        if field.model._meta.label_lower == label and field.name in columns
    }
    return lambda row: [place for place, flag in flags_by_place.items() if row[place] and row[flag]]


def is_readable(sealed: str, keys: MultiFernet | None = None) -> bool:
    try:
        (keys or cipher()).decrypt(sealed)
    except InvalidToken:
        return False
    return True


def sample_of_secrets() -> Generator[tuple[str, str], None, None]:
    """Encrypted values that are still needed, each with the name of its kind."""
    for rows, column in encrypted_columns():
        # Runs are too many to read them all, and only the live ones depend on the key.
        if rows.model is Execution:
            rows = rows.filter(pk__in=Execution.objects.live())
        elif any(field.name == "execution" for field in rows.model._meta.fields):
            rows = rows.filter(execution__in=Execution.objects.live())
        values = rows.values_list(column, flat=True)
        for value in values[:_VALUES_PER_COLUMN].iterator(chunk_size=10):
            yield str(rows.model._meta.verbose_name_plural), value


def require_fitting_key() -> None:
    """A host without a key file makes itself a new key, and would store what no other host can read."""
    has_secrets = False
    with closing(sample_of_secrets()) as secrets:
        for _, value in secrets:
            if is_readable(value):
                return
            has_secrets = True
    if has_secrets:
        raise Refusal(
            "This host's encryption key reads none of the stored secrets. Put the right key into "
            f"{settings.NODEPILOT_HOME / 'encryption.key'} or NODEPILOT_ENCRYPTION_KEYS. If it is lost, "
            "start `nodepilot web --key-is-lost`, enter the secrets again and cancel the runs that wait."
        )
