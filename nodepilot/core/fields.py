"""Model fields for text that comes from outside, and for what is stored encrypted."""

from typing import Any

from django.apps import apps
from django.db import models


def storable(text: str) -> str:
    """Escape what databases refuse: NUL, and halves of surrogate pairs (undecodable bytes)."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\u0000")


class SafeTextField(models.TextField[str, str]):
    """Text that never fails a write or a lookup."""

    def get_prep_value(self, value: Any) -> Any:
        return storable(value) if isinstance(value, str) else super().get_prep_value(value)


class SealedField(models.TextField[str, str]):
    """Holds what `crypto.seal` returned, or nothing. Backups, key rotation and doctor go by this class."""

    only_if = ""
    """The flag that says whether a row's value is encrypted, if not all are."""

    _in_migrations = "django.db.models.TextField"

    def deconstruct(self) -> Any:
        # The class changes nothing in the database, so marking a column takes no migration.
        name, _, arguments, options = super().deconstruct()
        return name, self._in_migrations, arguments, options

    def rows(self) -> models.QuerySet[Any]:
        """Those that hold an encrypted value."""
        filled = self.model._default_manager.exclude(**{self.name: ""}).order_by()
        return filled.filter(**{self.only_if: True}) if self.only_if else filled


class SecretField(SealedField):
    """A sealed password or key, or a map of them, which is masked in exports and in all that runs show.

    Without `masked_in_runs`, the step that reads it has to hide it.
    """

    def __init__(self, *arguments: Any, masked_in_runs: bool = True, **options: Any) -> None:
        options["editable"] = False
        super().__init__(*arguments, **options)
        self.masked_in_runs = masked_in_runs


class SealedIfSecretField(SealedField, SafeTextField):
    """Encrypted in the rows that have `is_secret` set, and plain text in the others."""

    only_if = "is_secret"
    _in_migrations = "nodepilot.core.fields.SafeTextField"


def sealed_fields() -> list[SealedField]:
    """Those of all installed models."""
    fields = (field for model in apps.get_models() for field in model._meta.local_fields)
    return [field for field in fields if isinstance(field, SealedField)]


def secret_fields() -> list[SecretField]:
    return [field for field in sealed_fields() if isinstance(field, SecretField)]
