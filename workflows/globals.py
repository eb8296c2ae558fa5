"""The global variables as a run sees them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from cryptography.fernet import MultiFernet

from nodepilot.core.crypto import Undecryptable, cipher, unseal
from nodepilot.core.redaction import Redactor
from workflows.models import Credential, GlobalVariable


@dataclass(frozen=True)
class Globals:
    values: Mapping[str, str]
    unreadable: tuple[str, ...]
    redactor: Redactor


def current_globals() -> Globals:
    """Its redactor also knows every stored password, since one can turn up in any step's output."""
    rows = GlobalVariable.objects.order_by().values_list("name", "is_secret", "stored_value")
    passwords = Credential.objects.order_by().values_list("sealed_password", flat=True)
    return _decrypt(tuple(rows), tuple(passwords), cipher())


@lru_cache(maxsize=1)
def _decrypt(
    rows: tuple[tuple[str, bool, str], ...], passwords: tuple[str, ...], _cached_for: MultiFernet
) -> Globals:
    values = {}
    unreadable = []
    for name, is_secret, stored in rows:
        try:
            values[name] = unseal(stored) if is_secret else stored
        except Undecryptable:
            unreadable.append(name)
    secrets = [values[name] for name, is_secret, _ in rows if is_secret and name in values]
    for sealed in passwords:
        with suppress(Undecryptable):
            secrets.append(unseal(sealed))
    return Globals(values, tuple(unreadable), Redactor(secrets))
