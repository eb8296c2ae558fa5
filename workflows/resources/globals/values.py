"""The global variables as a run sees them, and which of those that imported steps await have a value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from uuid import UUID

from cryptography.fernet import MultiFernet
from django.db.models import QuerySet, UUIDField, Value
from django.dispatch import Signal

from nodepilot.core.crypto import Undecryptable, cipher, unseal, unsealed_texts
from nodepilot.core.fields import SecretField, secret_fields
from nodepilot.core.quick_sql import compiled
from nodepilot.core.redaction import Redactor
from workflows.definition.findings import NEEDS_GLOBAL
from workflows.definition.validation import Report
from workflows.models import GlobalVariable
from workflows.uses import Authority, Use

became_secret = Signal()
"""Sent with the `name` and the `values` of a global that runs may have stored in clear."""

_NOT_ALLOWED = "whoever published this version is not allowed to use this secret"


@dataclass(frozen=True)
class Globals:
    values: Mapping[str, str]
    withheld: Mapping[str, str]
    """The secrets that cannot be read, each with the reason."""
    secrets: tuple[GlobalVariable, ...]
    redactor: Redactor

    def as_seen_by(self, authority: Authority) -> "Globals":
        denied = {each.name: _NOT_ALLOWED for each in self.secrets if not authority.allows(Use(each))}
        if not denied:
            return self
        values = {name: value for name, value in self.values.items() if name not in denied}
        return replace(self, values=values, withheld={**self.withheld, **denied})


def current_globals() -> Globals:
    """Its redactor also knows every stored password, since one can turn up in any step's output."""
    rows = _variables_and_passwords()
    variables = tuple(row for row in rows if row[0])
    return _decrypt(variables, tuple(sealed for pk, _, _, sealed in rows if not pk), cipher())


def current_redactor() -> Redactor:
    """Masks the same as that of `current_globals`, but costs nothing for variables that are not secret."""
    return _redactor(tuple(sealed for (sealed,) in _secrets_and_passwords()), cipher())


def filled_globals() -> set[str]:
    """The names of those that are not empty, in lower case."""
    return {name.lower() for name, value in current_globals().values.items() if value}


def without_filled(report: Report, filled: set[str] | None = None) -> Report:
    """An imported step may wait for a global to get its value. The definition cannot know when it has."""
    awaited = {each for each in report.problems if each.code == NEEDS_GLOBAL}
    if not awaited:
        return report
    filled = filled_globals() if filled is None else filled
    settled = {each for each in awaited if (each.field or "").rpartition(".")[2].lower() in filled}
    return Report([each for each in report.problems if each not in settled])


@compiled
def _variables_and_passwords() -> QuerySet[Any, Any]:
    """One query, since each run waits for it. A password's row has no id."""
    variables = GlobalVariable.objects.order_by().values_list("pk", "name", "is_secret", "stored_value")
    blanks = (Value(None, UUIDField()), Value(""), Value(True))
    passwords = (field.rows().values_list(*blanks, field.name) for field in _masked_in_runs())
    return variables.union(*passwords, all=True)


@compiled
def _secrets_and_passwords() -> QuerySet[Any, Any]:
    fields: list[Any] = [GlobalVariable._meta.get_field("stored_value"), *_masked_in_runs()]
    first, *others = (field.rows().values_list(field.name) for field in fields)
    values: QuerySet[Any, Any] = first.union(*others, all=True)
    return values


def _masked_in_runs() -> list[SecretField]:
    return [field for field in secret_fields() if field.masked_in_runs]


@lru_cache(maxsize=1)
def _redactor(sealed_texts: tuple[str, ...], _cached_for: MultiFernet) -> Redactor:
    return Redactor(unsealed_texts(sealed_texts))


@lru_cache(maxsize=1)
def _decrypt(
    rows: tuple[tuple[UUID, str, bool, str], ...], passwords: tuple[str, ...], _cached_for: MultiFernet
) -> Globals:
    values = {}
    withheld = {}
    for _, name, is_secret, stored in rows:
        try:
            values[name] = unseal(stored) if is_secret else stored
        except Undecryptable:
            withheld[name] = "this secret cannot be decrypted with the configured keys"
    secrets = tuple(GlobalVariable(pk, name, is_secret=True) for pk, name, is_secret, _ in rows if is_secret)
    to_mask = [values[each.name] for each in secrets if each.name in values]
    return Globals(values, withheld, secrets, Redactor([*to_mask, *unsealed_texts(passwords)]))
