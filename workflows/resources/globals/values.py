"""The global variables as a run sees them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from uuid import UUID

from cryptography.fernet import MultiFernet
from django.db.models import QuerySet
from django.dispatch import Signal

from nodepilot.core.crypto import Undecryptable, cipher, unseal
from nodepilot.core.quick_sql import compiled
from nodepilot.core.redaction import Redactor
from workflows.models import Credential, GlobalVariable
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
    return _decrypt(tuple(_variables()), tuple(sealed for (sealed,) in _passwords()), cipher())


def current_redactor() -> Redactor:
    """Masks the same as that of `current_globals`, but costs nothing for variables that are not secret."""
    return _redactor(tuple(sealed for (sealed,) in _secrets_and_passwords()), cipher())


@compiled
def _variables() -> QuerySet[GlobalVariable, Any]:
    return GlobalVariable.objects.order_by().values_list("pk", "name", "is_secret", "stored_value")


@compiled
def _passwords() -> QuerySet[Credential, Any]:
    return Credential.objects.order_by().values_list("sealed_password")


@compiled
def _secrets_and_passwords() -> QuerySet[GlobalVariable, Any]:
    secrets = GlobalVariable.objects.filter(is_secret=True).order_by().values_list("stored_value")
    return secrets.union(Credential.objects.order_by().values_list("sealed_password"), all=True)


@lru_cache(maxsize=1)
def _redactor(sealed_texts: tuple[str, ...], _cached_for: MultiFernet) -> Redactor:
    return Redactor(_readable(sealed_texts))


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
    return Globals(values, withheld, secrets, Redactor([*to_mask, *_readable(passwords)]))


def _readable(sealed_texts: Iterable[str]) -> Iterator[str]:
    for sealed in sealed_texts:
        with suppress(Undecryptable):
            yield unseal(sealed)
