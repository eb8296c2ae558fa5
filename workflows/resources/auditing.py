"""What the audit log says about a changed resource or rule."""

from collections.abc import Mapping
from functools import cache

from django.db.models import Model

from nodepilot.core import audit, changes
from nodepilot.core.crypto import unsealed_texts
from nodepilot.core.fields import SealedField, SecretField
from nodepilot.core.redaction import Redactor
from workflows.portability.masking import known_secrets
from workflows.portability.secret_text import suspicious_spans

# A shorter secret is part of ordinary values, and the log holds only the start of a longer one.
_SHORTEST_SOUGHT, _LONGEST_SOUGHT = 6, 100


def erase_secrets_of(row: Model) -> None:
    """A password often begins in a plain global, and is moved to a safer place later."""
    sealed = [
        getattr(row, field.name)
        for field in row._meta.fields
        if isinstance(field, SealedField) and (not field.only_if or getattr(row, field.only_if))
    ]
    for secret in unsealed_texts(filter(None, sealed)):
        if len(secret) >= _SHORTEST_SOUGHT:
            audit.erase_values_with(secret[:_LONGEST_SOUGHT])


def describe_change(
    stored: Model, row: Model, before: Mapping[str, object], after: Mapping[str, object]
) -> str:
    """Of the two rows' secrets, it says only which were set or removed."""
    replaced = [
        field.name
        for field in row._meta.fields
        if isinstance(field, SecretField) and getattr(stored, field.name) != getattr(row, field.name)
    ]

    @cache
    def secrets() -> Redactor:
        earlier = filter(None, (getattr(stored, name) for name in replaced))
        return known_secrets().including(unsealed_texts(earlier))

    def holds_secret(text: str) -> bool:
        return bool(secrets().spans(text)) or any(suspicious_spans(text))

    notes = [
        f"{'new' if getattr(row, name) else 'no'} {name.removeprefix('sealed_').replace('_', ' ')}"
        for name in replaced
    ]
    return "; ".join(filter(None, [changes.describe(before, after, holds_secret), *notes]))
