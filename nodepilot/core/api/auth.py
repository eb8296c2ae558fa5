"""The routes below /api/auth."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.models import Session
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core import api_tokens
from nodepilot.core.api.authentication import INVALID_TOKEN, issue_token, replace_token, revoke_token
from nodepilot.core.api.fields import Null, Text, Time, iso_utc
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.views import ViewSet, route
from nodepilot.core.errors import Refusal, Throttled, Unauthorized
from nodepilot.core.fields import storable
from nodepilot.core.models import ApiToken, User
from nodepilot.core.roles import ROLES, role_of
from nodepilot.core.throttling import record_sign_in, seconds_locked_out


class LoginBody(Input):
    username = Text()
    password = Text()


class SessionSerializer(serializers.Serializer[None]):
    userId = serializers.UUIDField()
    username = serializers.CharField()
    role = serializers.ChoiceField(list(ROLES))
    token = serializers.CharField(required=False, help_text="Absent for a cookie session.")
    expiresAt = Time(required=False, help_text="Absent for a cookie session.")


class MeSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField()
    username = serializers.CharField()
    role = serializers.ChoiceField(list(ROLES))


class MethodsSerializer(serializers.Serializer[None]):
    local = serializers.BooleanField()
    ldap = serializers.BooleanField()
    windows = serializers.BooleanField()
    windowsEndpoint = Null()
    oidc = serializers.BooleanField()
    oidcEndpoint = Null()
    oidcDisplayName = Null()


class Login(APIView):
    # An expired token or cookie must not stand in the way of signing in again.
    authentication_classes = []
    permission_classes = [AllowAny]

    @extend_schema(
        summary="Sign in",
        description="Repeated failures answer 429 with Retry-After.",
        parameters=[
            OpenApiParameter("X-Auth-Token-Response", bool, "header", description="A token, not cookies.")
        ],
        request=LoginBody,
        responses=SessionSerializer,
    )
    def post(self, request: Request) -> Response:
        wants_token = request.headers.get("X-Auth-Token-Response", "").lower() == "true"
        # No form on another site can send this content type, so none can sign a browser in as someone else.
        if not wants_token and request._request.content_type != "application/json":
            raise Refusal(
                "Send Content-Type: application/json, or ask for a token with X-Auth-Token-Response."
            )
        body = LoginBody.from_body(request)
        username, password = storable(body["username"]), storable(body["password"])
        user = auth.authenticate(request._request, username=username, password=password)
        if seconds := seconds_locked_out(request._request):
            raise Throttled("Too many sign-ins from this address have failed.", seconds)
        if user is None:
            raise Unauthorized("The username or password is wrong.")
        record_sign_in(request._request, user, f"to the API, for a {'token' if wants_token else 'cookie'}")
        if wants_token:
            auth.user_logged_in.send(User, request=request._request, user=user)
            return Response(_identity(user) | _grant(*issue_token(user)))
        auth.login(request._request, user)
        request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))
        return Response(_identity(user))


class Sessions(ViewSet[User]):
    @route("POST refresh", "Replace the token or cookie", SessionSerializer)
    def refresh(self, request: Request) -> Response:
        """Replaces the token or the cookie. The session ends when it would have."""
        if isinstance(request.auth, ApiToken):
            raise Refusal("A named token cannot be refreshed. It works until it expires or is revoked.")
        if request.auth is None:
            _replace_cookie(request)
            return Response(_identity(self.user))
        stored: Any = request.auth
        token = replace_token(stored)
        if token is None:
            raise Unauthorized(INVALID_TOKEN)
        return Response(_identity(self.user) | _grant(token, stored.expiry))

    @route("POST logout", "Revoke the token or cookie that is sent")
    def logout(self, request: Request) -> None:
        if request.auth is None:
            auth.logout(request._request)
        elif isinstance(request.auth, ApiToken):
            api_tokens.revoke_token(self.user, request.auth)
        else:
            revoke_token(request.auth)

    @route("GET me", "Who is calling", MeSerializer)
    def me(self, request: Request) -> Response:
        return Response({"id": self.user.pk, "username": self.user.username, "role": role_of(self.user)})


class Methods(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]

    @extend_schema(summary="The ways to sign in", responses=MethodsSerializer)
    def get(self, request: Request) -> Response:
        methods: Any = {"local": True, "ldap": False, "windows": False, "oidc": False}
        return Response(MethodsSerializer(methods).data)


def _replace_cookie(request: Request) -> None:
    # A session from the admin's login has no fixed end, so saving it would grant another eight hours.
    stored = Session.objects.filter(pk=request.session.session_key).first()
    if stored is None:
        raise Unauthorized("The session has ended. Sign in again.")
    request.session.set_expiry(stored.expire_date)
    request.session.cycle_key()


def _identity(user: User) -> dict[str, Any]:
    return {"userId": user.pk, "username": user.username, "role": role_of(user)}


def _grant(token: str, expires_at: datetime) -> dict[str, Any]:
    return {"token": token, "expiresAt": iso_utc(expires_at)}
