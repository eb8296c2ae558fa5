"""The routes below /api/agents/skills."""

import base64
import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Text
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route
from workflows.models.skill import Skill
from workflows.resources.api.views import ResourceViewSet, SwitchBody
from workflows.resources.skills.verbs import upload_skill
from workflows.resources.verbs import switch_resource


class SkillBody(Input):
    version = Text()
    package = Text(help_text="The ZIP, in Base64.")

    def validate_package(self, text: str) -> bytes:
        try:
            # Many tools wrap Base64 into lines.
            return base64.b64decode(text.encode().translate(None, b"\r\n "), validate=True)
        except ValueError:
            raise serializers.ValidationError("Must be a ZIP file in Base64.") from None


class SkillSerializer(ModelSerializer[Skill]):
    enabled = serializers.BooleanField(source="is_enabled")

    class Meta:
        model = Skill
        fields = ["id", "name", "version", "description", "sha256", "createdAt"]


class Skills(ResourceViewSet[Skill]):
    serializer_class = SkillSerializer
    body = SkillBody
    summaries = {"destroy": "Delete a version of a skill"}

    @describe("Upload a version of a skill", SkillSerializer, body=SkillBody)
    def create(self, request: Request) -> Response:
        # The verb checks too, but only after a large body has been parsed.
        self.rights.require_to("add", Skill)
        body = SkillBody.from_body(request, LARGE_BODY_BYTES)
        return self.show(upload_skill(self.user, body["version"], body["package"]))

    @route("PUT {id}/enabled", "Enable or disable a skill", body=SwitchBody)
    def switch(self, request: Request, id: uuid.UUID) -> None:
        switch_resource(self.user, self.get_object(), **SwitchBody.from_body(request))
