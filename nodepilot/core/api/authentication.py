"""Who is calling: the owner of a bearer token, or of a session cookie."""

from django.conf import settings
from django.http import QueryDict
from knox.auth import TokenAuthentication
from knox.models import AuthToken
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.request import Request

from nodepilot.core import api_tokens
from nodepilot.core.api.tokens import find_token
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import ApiToken, User

INVALID_TOKEN = "The token is unknown, revoked or expired. Sign in again."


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
