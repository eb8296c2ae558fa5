"""Who is calling: the owner of a bearer token or of a cookie. Of a login's token, knox stores a digest."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from knox.auth import TokenAuthentication
from knox.crypto import hash_token
from knox.models import AuthToken
from knox.settings import CONSTANTS
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from nodepilot.core import api_tokens
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import ApiToken, User
from nodepilot.core.quick_sql import Text, columns_of, compiled, instance_of

INVALID_TOKEN = "The token is unknown, revoked or expired. Sign in again."
# Another value would end every token that has been handed out.
_MARK_SALT = "nodepilot.core.api.tokens"


class BearerAuthentication(TokenAuthentication):  # type: ignore[misc]
    def authenticate_credentials(self, token: bytes) -> tuple[User, ApiToken | AuthToken]:
        secret = token.decode(errors="replace")
        # A token from a login is all hexadecimal, so it never has the prefix.
        stored = api_tokens.use_token(secret) if secret.startswith(api_tokens.PREFIX) else find_token(secret)
        if stored is None:
            raise AuthenticationFailed(INVALID_TOKEN)
        return stored.user, stored


class CookieAuthentication(SessionAuthentication):
    def enforce_csrf(self, request: Request) -> None:
        # Looking for the token in a form would use up the body, which is JSON whatever its content type.
        request._request.POST = QueryDict()
        # The original NodePilot's name for the header.
        if token := request.META.get("HTTP_X_CSRF_TOKEN"):
            request.META.setdefault(settings.CSRF_HEADER_NAME, token)
        try:
            super().enforce_csrf(request._request)  # type: ignore[arg-type]
        except PermissionDenied as error:
            advice = f"Send the {settings.CSRF_COOKIE_NAME} cookie's value as X-CSRFToken."
            raise Forbidden(f"{error.detail} {advice}", "csrf_mismatch") from None


def caller(request: Request) -> User:
    """For routes that need a sign-in, which is the default."""
    assert isinstance(request.user, User)
    return request.user


def issue_token(user: User) -> tuple[str, datetime]:
    """The token, and when it expires."""
    AuthToken.objects.filter(user=user, expiry__lte=timezone.now()).delete()
    stored, token = AuthToken.objects.create(user, prefix=_session_mark(user))
    return token, stored.expiry


@transaction.atomic
def replace_token(old: AuthToken) -> str | None:
    """The new token expires when the old one would have. None if another request replaced it first."""
    if not revoke_token(old):
        return None
    stored, token = AuthToken.objects.create(old.user, prefix=_session_mark(old.user))
    AuthToken.objects.filter(pk=stored.pk).update(expiry=old.expiry)
    return str(token)


def revoke_token(stored: AuthToken) -> bool:
    deleted, _ = AuthToken.objects.filter(pk=stored.pk).delete()
    return bool(deleted)


def find_token(token: str) -> AuthToken | None:
    """One query by digest. knox's own lookup reads all of the user's tokens on every request."""
    for row in _unexpired(Text(hash_token(token)), timezone.now()):
        stored = instance_of(AuthToken, row)
        stored.user = instance_of(User, row[len(AuthToken._meta.fields) :])
        if constant_time_compare(token[: CONSTANTS.MAXIMUM_TOKEN_PREFIX_LENGTH], _session_mark(stored.user)):
            return stored
    return None


@compiled
def _unexpired(digest: Text, now: datetime) -> QuerySet[Any, Any]:
    found: QuerySet[Any] = AuthToken.objects.exclude(expiry__lte=now).filter(
        digest=digest, user__is_active=True
    )
    return found.values_list(*columns_of(AuthToken), *columns_of(User, "user__"))


def _session_mark(user: User) -> str:
    """Tokens begin with this, so that whatever ends cookie sessions ends them too."""
    digest = salted_hmac(_MARK_SALT, user.session_secret, algorithm="sha256").hexdigest()
    return digest[: CONSTANTS.MAXIMUM_TOKEN_PREFIX_LENGTH]
