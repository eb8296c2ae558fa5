"""The secrets of API tokens and trigger keys, of which only a digest is stored."""

import base64
import hashlib
import secrets

from nodepilot.core.errors import Refusal

MOST_NAME_CHARACTERS = 100


def new_secret(prefix: str) -> str:
    """The prefix tells people and secret scanners what they have found."""
    return prefix + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    """256 random bits cannot be guessed, so a slow or salted hash would add nothing."""
    return base64.b64encode(hashlib.sha256(secret.encode(errors="replace")).digest()).decode()


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MOST_NAME_CHARACTERS or not name.isprintable():
        raise Refusal(f"The name must be one line of 1 to {MOST_NAME_CHARACTERS} characters.", field="name")
    return name
