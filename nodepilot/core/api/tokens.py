"""The routes below /api/tokens."""

import uuid
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core import api_tokens
from nodepilot.core.api.fields import Text, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import ViewSet, describe
from nodepilot.core.models import ApiToken


class TokenBody(Input):
    name = Text()
    expiresAt = Time(
        allow_null=True,
        default=None,
        help_text="By default in 90 days. Never later than the token that this request is sent with.",
    )


class TokenSerializer(ModelSerializer[ApiToken]):
    username = serializers.CharField(source="user.username")
    status = serializers.ChoiceField(["Active", "Expired", "Revoked"])

    class Meta:
        model = ApiToken
        fields = ["id", "name", "userId", "createdAt", "expiresAt", "lastUsedAt", "revokedAt"]


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="The secret. No other answer ever holds it.")


class Tokens(ViewSet[ApiToken]):
    serializer_class = TokenSerializer

    @describe("List your API tokens, or everyone's", TokenSerializer(many=True))
    def list(self, request: Request) -> Response:
        return self.show(api_tokens.visible_tokens(self.user), many=True)

    @describe("Make an API token", NewTokenSerializer, body=TokenBody, status=201)
    def create(self, request: Request) -> Response:
        body = TokenBody.from_body(request)
        sent: Any = request.auth
        token, secret = api_tokens.create_token(self.user, body["name"], body["expiresAt"], using=sent)
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)

    @describe("Revoke an API token and those made with it")
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        api_tokens.revoke_token(self.user, api_tokens.visible_token(self.user, id))
