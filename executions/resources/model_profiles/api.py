"""The routes below /api/agents/model-profiles."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.agents.profile_check import ProfileCheck, try_profile
from nodepilot.core.api.fields import Milliseconds, Text, TextOrNull
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route
from workflows.models.model_profile import DEFAULT_TIMEOUT_SECONDS, ModelProfile
from workflows.resources.api.views import IsStored, SwitchBody, WritableViewSet
from workflows.resources.model_profiles import verbs
from workflows.resources.verbs import switch_resource


class ModelProfileBody(Input):
    name = Text()
    baseUrl = Text()
    model = Text()
    apiKey = Text(allow_null=True, default=None, help_text='Null keeps it, and "" removes it.')
    maxTokens = serializers.IntegerField(allow_null=True, default=None)
    temperature = serializers.FloatField(allow_null=True, default=None)
    timeoutSeconds = serializers.IntegerField(default=DEFAULT_TIMEOUT_SECONDS)


class ModelProfileSerializer(ModelSerializer[ModelProfile]):
    hasApiKey = IsStored(source="sealed_api_key")
    active = serializers.BooleanField(source="is_active")
    enabled = serializers.BooleanField(source="is_enabled")

    class Meta:
        model = ModelProfile
        fields = ["id", "name", "baseUrl", "model", "maxTokens", "temperature", "timeoutSeconds"]


class ProfileCheckSerializer(serializers.Serializer[ProfileCheck]):
    success = serializers.SerializerMethodField()
    error = TextOrNull()
    model = TextOrNull()
    answer = TextOrNull()
    durationMs = Milliseconds(source="duration", allow_null=True)

    def get_success(self, result: ProfileCheck) -> bool:
        return not result.error


class Profiles(WritableViewSet[ModelProfile]):
    serializer_class = ModelProfileSerializer
    body = ModelProfileBody
    summaries = {"create": "Create a model profile"}

    @describe("Change a model profile", ModelProfileSerializer, body=ModelProfileBody)
    def update(self, request: Request, id: uuid.UUID) -> Response:
        self.rights.require_to("change", ModelProfile)
        return self.show(self.write(self.get_object()))

    @route("POST {id}/activate", "Make a model profile the active one")
    def activate(self, request: Request, id: uuid.UUID) -> None:
        verbs.activate_profile(self.user, self.get_object())

    @route("PUT {id}/enabled", "Switch a model profile on or off", body=SwitchBody)
    def switch(self, request: Request, id: uuid.UUID) -> None:
        switch_resource(self.user, self.get_object(), **SwitchBody.from_body(request))

    @route("POST {id}/test", "Ask a profile's model for one word", ProfileCheckSerializer)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        return Response(ProfileCheckSerializer(try_profile(self.user, self.get_object())).data)
