"""The bearer tokens that a login hands out. knox stores only their digests."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from knox.crypto import hash_token
from knox.models import AuthToken
from knox.settings import CONSTANTS

from nodepilot.core.models import User


def issue_token(user: User) -> tuple[str, datetime]:
    """The token, and when it expires."""
    AuthToken.objects.filter(user=user, expiry__lte=timezone.now()).delete()
    stored, token = AuthToken.objects.create(user, prefix=_password_mark(user))
    return token, stored.expiry


@transaction.atomic
def replace_token(old: AuthToken) -> str | None:
    """The new token expires when the old one would have. None if another request replaced it first."""
    if not revoke_token(old):
        return None
    stored, token = AuthToken.objects.create(old.user, prefix=_password_mark(old.user))
    AuthToken.objects.filter(pk=stored.pk).update(expiry=old.expiry)
    return str(token)


def revoke_token(stored: AuthToken) -> bool:
    deleted, _ = AuthToken.objects.filter(pk=stored.pk).delete()
    return bool(deleted)


def find_token(token: str) -> AuthToken | None:
    """One query by digest. knox's own lookup reads all of the user's tokens on every request."""
    unexpired = AuthToken.objects.exclude(expiry__lte=timezone.now())
    stored = unexpired.select_related("user").filter(digest=hash_token(token), user__is_active=True).first()
    mark = token[: CONSTANTS.MAXIMUM_TOKEN_PREFIX_LENGTH]
    return stored if stored and constant_time_compare(mark, _password_mark(stored.user)) else None


def _password_mark(user: User) -> str:
    """Tokens begin with this, so that a new password ends them, as it ends cookie sessions."""
    return salted_hmac(__name__, user.password, algorithm="sha256").hexdigest()[
        : CONSTANTS.MAXIMUM_TOKEN_PREFIX_LENGTH
    ]
