"""The routes below /api/agents/model-profiles."""

import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.agents.profile_check import ProfileCheck, try_profile
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Milliseconds, Text, TextOrNull
from nodepilot.core.api.inputs import Input, renaming_fields
from nodepilot.core.roles import require
from workflows.models.model_profile import DEFAULT_TIMEOUT_SECONDS, ModelProfile
from workflows.resources.api.views import SwitchBody, one_of
from workflows.resources.model_profiles import verbs

_KEYS = {
    "name": "name",
    "base_url": "baseUrl",
    "model": "model",
    "max_tokens": "maxTokens",
    "temperature": "temperature",
    "timeout_seconds": "timeoutSeconds",
}


class ModelProfileBody(Input):
    name = Text()
    baseUrl = Text()
    model = Text()
    apiKey = Text(allow_null=True, default=None, help_text='Null keeps it, and "" removes it.')
    maxTokens = serializers.IntegerField(allow_null=True, default=None)
    temperature = serializers.FloatField(allow_null=True, default=None)
    timeoutSeconds = serializers.IntegerField(default=DEFAULT_TIMEOUT_SECONDS)


class ModelProfileSerializer(serializers.Serializer[ModelProfile]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    baseUrl = serializers.CharField(source="base_url")
    model = serializers.CharField()
    hasApiKey = serializers.SerializerMethodField()
    maxTokens = serializers.IntegerField(source="max_tokens", allow_null=True)
    temperature = serializers.FloatField(allow_null=True)
    timeoutSeconds = serializers.IntegerField(source="timeout_seconds")
    active = serializers.BooleanField(source="is_active")
    enabled = serializers.BooleanField(source="is_enabled")

    def get_hasApiKey(self, profile: ModelProfile) -> bool:
        return bool(profile.sealed_api_key)


class ProfileCheckSerializer(serializers.Serializer[ProfileCheck]):
    success = serializers.SerializerMethodField()
    error = TextOrNull()
    model = TextOrNull()
    answer = TextOrNull()
    durationMs = Milliseconds(source="duration", allow_null=True)

    def get_success(self, result: ProfileCheck) -> bool:
        return not result.error


def _find(request: Request, pk: uuid.UUID) -> ModelProfile:
    return one_of(verbs.visible_profiles(caller(request)), pk)


class Profiles(APIView):
    @extend_schema(summary="List model profiles", responses=ModelProfileSerializer(many=True))
    def get(self, request: Request) -> Response:
        profiles = verbs.visible_profiles(caller(request))
        return Response(list(map(ModelProfileSerializer().to_representation, profiles)))

    @extend_schema(
        summary="Create a model profile", request=ModelProfileBody, responses={201: ModelProfileSerializer}
    )
    def post(self, request: Request) -> Response:
        require(caller(request), "workflows.add_modelprofile", "add model profiles")
        return _save(request, ModelProfile(), 201)


class ProfileDetail(APIView):
    @extend_schema(
        summary="Change a model profile", request=ModelProfileBody, responses=ModelProfileSerializer
    )
    def put(self, request: Request, id: uuid.UUID) -> Response:
        require(caller(request), "workflows.change_modelprofile", "change model profiles")
        return _save(request, _find(request, id), 200)

    @extend_schema(summary="Delete a model profile", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        verbs.delete_profile(caller(request), _find(request, id))
        return Response(status=204)


class Activate(APIView):
    @extend_schema(summary="Make a model profile the active one", request=None, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        verbs.activate_profile(caller(request), _find(request, id))
        return Response(status=204)


class ProfileSwitch(APIView):
    @extend_schema(summary="Switch a model profile on or off", request=SwitchBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        profile = _find(request, id)
        verbs.switch_profile(caller(request), profile, enabled=SwitchBody.from_body(request)["enabled"])
        return Response(status=204)


class TryProfile(APIView):
    @extend_schema(
        summary="Ask a profile's model for one word", request=None, responses=ProfileCheckSerializer
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        return Response(ProfileCheckSerializer(try_profile(caller(request), _find(request, id))).data)


def _save(request: Request, profile: ModelProfile, status: int) -> Response:
    body = ModelProfileBody.from_body(request)
    for name, key in _KEYS.items():
        setattr(profile, name, body[key])
    with renaming_fields({**_KEYS, "api_key": "apiKey"}):
        verbs.save_profile(caller(request), profile, body["apiKey"])
    return Response(ModelProfileSerializer(profile).data, status=status)
