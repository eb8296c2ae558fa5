"""The routes below /api/tokens."""

import uuid
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core import api_tokens
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Text, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.models import ApiToken


class TokenBody(Input):
    name = Text()
    expiresAt = Time(
        allow_null=True,
        default=None,
        help_text="By default in 90 days. Never later than the token that this request is sent with.",
    )


class TokenSerializer(serializers.Serializer[ApiToken]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    userId = serializers.UUIDField(source="user_id")
    username = serializers.CharField(source="user.username")
    status = serializers.ChoiceField(["Active", "Expired", "Revoked"])
    createdAt = Time(source="created_at")
    expiresAt = Time(source="expires_at")
    lastUsedAt = Time(source="last_used_at", allow_null=True)
    revokedAt = Time(source="revoked_at", allow_null=True)


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="The secret. No other answer ever holds it.")


class Tokens(APIView):
    @extend_schema(summary="List your API tokens, or everyone's", responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        shown = TokenSerializer()
        return Response([shown.to_representation(t) for t in api_tokens.visible_tokens(caller(request))])

    @extend_schema(summary="Make an API token", request=TokenBody, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        body = TokenBody.from_body(request)
        sent: Any = request.auth
        token, secret = api_tokens.create_token(caller(request), body["name"], body["expiresAt"], using=sent)
        return Response(TokenSerializer().to_representation(token) | {"token": secret}, status=201)


class TokenDetail(APIView):
    @extend_schema(summary="Revoke an API token and those made with it", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        api_tokens.revoke_token(caller(request), api_tokens.visible_token(caller(request), id))
        return Response(status=204)
