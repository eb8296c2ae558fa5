"""The global variables as a run sees them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from cryptography.fernet import MultiFernet

from nodepilot.core.crypto import Undecryptable, cipher, unseal
from nodepilot.core.redaction import Redactor
from workflows.models import GlobalVariable


@dataclass(frozen=True)
class Globals:
    values: Mapping[str, str]
    unreadable: tuple[str, ...]
    redactor: Redactor


def current_globals() -> Globals:
    rows = GlobalVariable.objects.order_by().values_list("name", "is_secret", "stored_value")
    return _decrypt(tuple(rows), cipher())


@lru_cache(maxsize=1)
def _decrypt(rows: tuple[tuple[str, bool, str], ...], _cached_for: MultiFernet) -> Globals:
    values = {}
    unreadable = []
    for name, is_secret, stored in rows:
        try:
            values[name] = unseal(stored) if is_secret else stored
        except Undecryptable:
            unreadable.append(name)
    secrets = [values[name] for name, is_secret, _ in rows if is_secret and name in values]
    return Globals(values, tuple(unreadable), Redactor(secrets))
