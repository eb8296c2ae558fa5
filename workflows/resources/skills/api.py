"""The routes below /api/agents/skills."""

import base64
import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Text, Time
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.roles import require
from workflows.models.skill import Skill
from workflows.resources.api.views import SwitchBody, one_of
from workflows.resources.skills.verbs import delete_skill, switch_skill, upload_skill, visible_skills


class SkillBody(Input):
    version = Text()
    package = Text(help_text="The ZIP, in Base64.")

    def validate_package(self, text: str) -> bytes:
        try:
            # Many tools wrap Base64 into lines.
            return base64.b64decode(text.encode().translate(None, b"\r\n "), validate=True)
        except ValueError:
            raise serializers.ValidationError("Must be a ZIP file in Base64.") from None


class SkillSerializer(serializers.Serializer[Skill]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    version = serializers.CharField()
    description = serializers.CharField()
    sha256 = serializers.CharField()
    enabled = serializers.BooleanField(source="is_enabled")
    createdAt = Time(source="created_at")


class Skills(APIView):
    @extend_schema(summary="List skills", responses=SkillSerializer(many=True))
    def get(self, request: Request) -> Response:
        skills = visible_skills(caller(request)).defer("instructions")
        return Response(list(map(SkillSerializer().to_representation, skills)))

    @extend_schema(summary="Upload a version of a skill", request=SkillBody, responses=SkillSerializer)
    def post(self, request: Request) -> Response:
        # The verb checks too, but only after a large body has been parsed.
        require(caller(request), "workflows.add_skill", "upload skills")
        body = SkillBody.from_body(request, LARGE_BODY_BYTES)
        return Response(SkillSerializer(upload_skill(caller(request), body["version"], body["package"])).data)


class SkillDetail(APIView):
    @extend_schema(summary="Delete a version of a skill", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_skill(caller(request), one_of(visible_skills(caller(request)), id))
        return Response(status=204)


class SkillSwitch(APIView):
    @extend_schema(summary="Enable or disable a skill", request=SwitchBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        skill = one_of(visible_skills(caller(request)), id)
        switch_skill(caller(request), skill, enabled=SwitchBody.from_body(request)["enabled"])
        return Response(status=204)
