"""The routes below /api/credentials. No answer holds a password."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.db.models import Prefetch, prefetch_related_objects
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Guids, Text, Time
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import route
from workflows.host_patterns import patterns_in
from workflows.models import Credential, Machine
from workflows.resources.api.views import Body, FullViewSet
from workflows.resources.credentials.verbs import release_credential


class CredentialBody(Input):
    """Left out, `isRestricted`, `machineIds` and `hostPatterns` stay as they are."""

    name = Text()
    username = Text()
    password = Text(
        allow_null=True, default=None, help_text="At least 8 characters. Null keeps the stored one."
    )
    domain = Text(allow_null=True, default=None)
    expiresAt = Time(allow_null=True, default=None)
    isRestricted = serializers.BooleanField(required=False, help_text="It is only sent to `machineIds`.")
    machineIds = Guids(required=False)
    hostPatterns = serializers.ListField(
        child=Text(), required=False, help_text="The hosts that a run's data may send it to: *.corp.example."
    )

    def validate_hostPatterns(self, patterns: list[str]) -> str:
        return ", ".join(patterns)


class CredentialSerializer(ModelSerializer[Credential]):
    machineIds = serializers.SerializerMethodField()
    hostPatterns = serializers.SerializerMethodField()
    heldAt = Time(source="held_at", allow_null=True, help_text="Since a denied logon, no step uses it.")

    class Meta:
        model = Credential
        fields = ["id", "name", "username", "domain", "expiresAt", "isRestricted", "holdReason"]

    def get_hostPatterns(self, credential: Credential) -> list[str]:
        return patterns_in(credential.host_patterns)

    def get_machineIds(self, credential: Credential) -> list[uuid.UUID]:
        return [machine.pk for machine in credential.machines.all()]


class Credentials(FullViewSet[Credential]):
    serializer_class = CredentialSerializer
    body = CredentialBody
    summaries = {"create": "Store a credential"}

    def show(self, shown: Any, *, many: bool = False) -> Response:
        credentials = list(shown) if many else [shown]
        prefetch_related_objects(credentials, Prefetch("machines", self.rights.visible(Machine).only("pk")))
        return super().show(credentials if many else shown, many=many)

    def save(self, resource: Credential, body: Body) -> None:
        for name in ("name", "username", "domain"):
            setattr(resource, name, getattr(resource, name).strip())
        machines = self._machines_to_tie(resource, body["machineIds"]) if "machineIds" in body else None
        self.kind.save(self.user, resource, password=body["password"], machines=machines)

    @route("POST {id}/release", "Release a credential from its hold")
    def release(self, request: Request, id: uuid.UUID) -> None:
        release_credential(self.user, self.get_object())

    def _machines_to_tie(self, credential: Credential, ids: set[uuid.UUID]) -> Sequence[Machine]:
        """The ties that the caller cannot see were not in what they read, so they stay."""
        visible = self.rights.visible(Machine)
        by_id = visible.in_bulk()
        if unknown := ids - by_id.keys():
            raise invalid("machineIds", f"There is no machine {min(unknown)}.")
        return [*(by_id[pk] for pk in ids), *credential.machines.exclude(pk__in=visible)]
