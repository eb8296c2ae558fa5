"""The routes below /api/credentials. No answer holds a password."""

import uuid
from collections.abc import Sequence
from typing import Any

from django.db.models import Prefetch, prefetch_related_objects
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Guids, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.roles import require
from workflows.api.access import listed_or_forbidden, rights_of, visible_resource
from workflows.host_patterns import patterns_in
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import delete_credential, release_credential, save_credential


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


class CredentialSerializer(serializers.Serializer[Credential]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    username = serializers.CharField()
    domain = TextOrNull()
    expiresAt = Time(source="expires_at", allow_null=True)
    isRestricted = serializers.BooleanField(source="is_restricted")
    machineIds = serializers.SerializerMethodField()
    hostPatterns = serializers.SerializerMethodField()
    heldAt = Time(source="held_at", allow_null=True, help_text="Since a denied logon, no step uses it.")
    holdReason = TextOrNull(source="hold_reason")

    def get_hostPatterns(self, credential: Credential) -> list[str]:
        return patterns_in(credential.host_patterns)

    def get_machineIds(self, credential: Credential) -> list[uuid.UUID]:
        return [machine.pk for machine in credential.machines.all()]


class Credentials(APIView):
    @extend_schema(summary="List credentials", responses=CredentialSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(_show(request, list(listed_or_forbidden(request, Credential))))

    @extend_schema(
        summary="Store a credential", request=CredentialBody, responses={201: CredentialSerializer}
    )
    def post(self, request: Request) -> Response:
        require(caller(request), "workflows.add_credential", "add credentials")
        credential = Credential()
        _save(request, credential)
        location = {"Location": reverse("api-credential", args=[credential.pk])}
        return Response(_show(request, [credential])[0], status=201, headers=location)


class CredentialDetail(APIView):
    @extend_schema(summary="Read a credential", responses=CredentialSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_show(request, [visible_resource(request, Credential, id)])[0])

    @extend_schema(summary="Change a credential", request=CredentialBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        credential = visible_resource(request, Credential, id)
        require(caller(request), "workflows.change_credential", "change credentials")
        _save(request, credential)
        return Response(status=204)

    @extend_schema(summary="Delete a credential", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_credential(caller(request), visible_resource(request, Credential, id))
        return Response(status=204)


class Release(APIView):
    @extend_schema(summary="Release a credential from its hold", request=None, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        release_credential(caller(request), visible_resource(request, Credential, id))
        return Response(status=204)


def _save(request: Request, credential: Credential) -> None:
    body = CredentialBody.from_body(request)
    credential.name, credential.username = body["name"].strip(), body["username"].strip()
    credential.domain, credential.expires_at = (body["domain"] or "").strip(), body["expiresAt"]
    credential.is_restricted = body.get("isRestricted", credential.is_restricted)
    if "hostPatterns" in body:
        credential.host_patterns = ", ".join(body["hostPatterns"])
    machines = _machines_to_tie(request, credential, body["machineIds"]) if "machineIds" in body else None
    save_credential(caller(request), credential, body["password"], machines)


def _machines_to_tie(request: Request, credential: Credential, ids: set[uuid.UUID]) -> list[Machine]:
    """The ties that the caller cannot see were not in what they read, so they stay."""
    visible = rights_of(request).visible(Machine)
    by_id = visible.in_bulk()
    if unknown := ids - by_id.keys():
        raise invalid("machineIds", f"There is no machine {min(unknown)}.")
    return [*(by_id[pk] for pk in ids), *credential.machines.exclude(pk__in=visible)]


def _show(request: Request, credentials: Sequence[Credential]) -> list[dict[str, Any]]:
    prefetch_related_objects(
        credentials, Prefetch("machines", rights_of(request).visible(Machine).only("pk"))
    )
    shown = CredentialSerializer()
    return [shown.to_representation(credential) for credential in credentials]
