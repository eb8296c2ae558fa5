"""Whether this host's keys are those that the database was written with."""

from collections.abc import Generator
from contextlib import closing

from django.conf import settings

from executions.models import Execution
from nodepilot.core.errors import Refusal
from nodepilot.operations.reencrypting import encrypted_columns, is_readable

_VALUES_PER_COLUMN = 1000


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
