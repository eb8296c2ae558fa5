"""The route that tests a model profile."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.agents.profile_check import ProfileCheck, try_profile
from nodepilot.core.api.fields import Milliseconds, TextOrNull
from nodepilot.core.api.views import route
from workflows.resources.model_profiles.api import Profiles


class ProfileCheckSerializer(serializers.Serializer[ProfileCheck]):
    success = serializers.SerializerMethodField()
    error = TextOrNull()
    model = TextOrNull()
    answer = TextOrNull()
    durationMs = Milliseconds(source="duration", allow_null=True)

    def get_success(self, result: ProfileCheck) -> bool:
        return not result.error


class TestedProfiles(Profiles):
    @route("POST {id}/test", "Ask a profile's model for one word", ProfileCheckSerializer)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        return Response(ProfileCheckSerializer(try_profile(self.user, self.get_object())).data)
