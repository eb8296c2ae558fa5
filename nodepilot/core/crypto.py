"""Encryption of stored secrets. The first key encrypts; every key can decrypt."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import simplejson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class Undecryptable(Exception):
    def __init__(self) -> None:
        super().__init__("It was encrypted with a key that this installation does not have.")


def seal(value: Any) -> str:
    """Encrypt any JSON value. A Decimal keeps its digits."""
    return cipher().encrypt(simplejson.dumps(value).encode()).decode()


def unseal(sealed: str) -> Any:
    try:
        return simplejson.loads(cipher().decrypt(sealed), use_decimal=True, allow_nan=True)
    except InvalidToken:
        raise Undecryptable from None


def unsealed_texts(sealed_values: Iterable[str]) -> Iterator[str]:
    """The texts to mask. What no key can read, nothing can show."""
    for sealed in sealed_values:
        with suppress(Undecryptable):
            yield from texts_in(unseal(sealed))


def texts_in(value: Any) -> Iterator[str]:
    """At any depth, without the keys of maps."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def cipher() -> MultiFernet:
    return _cipher_for(tuple(settings.NODEPILOT_ENCRYPTION_KEYS))


@cache
def _cipher_for(keys: tuple[str, ...]) -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in keys])
    except ValueError:
        raise ImproperlyConfigured(
            "Each key in NODEPILOT_ENCRYPTION_KEYS or encryption.key must be 32 bytes in URL-safe Base64."
        ) from None
