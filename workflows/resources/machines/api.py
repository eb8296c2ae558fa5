"""The routes below /api/machines."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.remote.connection_test import ConnectionTest, try_connection
from executions.resources.machine_usage import Usage, usage_of
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input, renaming_fields
from nodepilot.core.fields import storable
from nodepilot.core.roles import require
from workflows.api.access import named_resource, rights_of, visible_resource
from workflows.models import Credential, Machine
from workflows.resources.machines.verbs import delete_machine, save_machine

_KEYS_BY_FIELD = {
    "port": "winRmPort",
    "use_tls": "useSsl",
    "authentication": "authentication",
    "check_certificate": "checkCertificate",
    "ca_certificate": "caCertificate",
}


class NewMachineBody(Input):
    name = Text()
    hostname = Text()
    winRmPort = serializers.IntegerField(min_value=1, max_value=65535, default=5985)
    useSsl = serializers.BooleanField(default=False)
    defaultCredentialId = Guid(allow_null=True, default=None)
    tags = Text(allow_null=True, default=None)
    # Clients of the original NodePilot do not know these three, and must not reset them.
    authentication = Choice(Machine.Authentication.values, required=False)
    checkCertificate = serializers.BooleanField(required=False)
    caCertificate = Text(allow_null=True, required=False, help_text="In PEM form. Null removes it.")

    def validate_caCertificate(self, text: str | None) -> str:
        return storable(text or "")


class MachineBody(NewMachineBody):
    """Left out, `authentication`, `checkCertificate` and `caCertificate` stay as they are."""

    winRmPort = serializers.IntegerField(min_value=1, max_value=65535)
    useSsl = serializers.BooleanField()


class ConnectionTestBody(Input):
    credentialId = Guid(allow_null=True, default=None, help_text="Null means the machine's default.")


@dataclass(frozen=True)
class _ShownMachine:
    machine: Machine
    usage: Usage


class MachineSerializer(serializers.Serializer[_ShownMachine]):
    id = serializers.UUIDField(source="machine.id")
    name = serializers.CharField(source="machine.name")
    hostname = serializers.CharField(source="machine.hostname")
    winRmPort = serializers.IntegerField(source="machine.port")
    useSsl = serializers.BooleanField(source="machine.use_tls")
    defaultCredentialId = serializers.UUIDField(source="machine.default_credential_id", allow_null=True)
    tags = TextOrNull(source="machine.tags")
    authentication = Choice(Machine.Authentication.values, source="machine.authentication")
    checkCertificate = serializers.BooleanField(source="machine.check_certificate")
    caCertificate = TextOrNull(source="machine.ca_certificate")
    lastConnectivityCheck = Time(source="machine.checked_at", allow_null=True)
    isReachable = serializers.BooleanField(source="machine.is_reachable")
    usedByWorkflowCount = serializers.IntegerField(source="usage.workflows")
    recentStepCount = serializers.IntegerField(source="usage.recent_steps")
    recentFailedStepCount = serializers.IntegerField(source="usage.recent_failed_steps")
    activeRunCount = serializers.IntegerField(source="usage.active_runs")


class ConnectionTestSerializer(serializers.Serializer[ConnectionTest]):
    success = serializers.BooleanField()
    computerName = TextOrNull(source="computer_name")
    error = TextOrNull()
    stage = TextOrNull(help_text="Where it failed, such as `dns`, `port`, `tls` or `logon`.")
    credentialUsed = TextOrNull(source="credential.name")


class Machines(APIView):
    @extend_schema(summary="List machines", responses=MachineSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(_show(request, list(rights_of(request).visible(Machine))))

    @extend_schema(summary="Register a machine", request=NewMachineBody, responses={201: MachineSerializer})
    def post(self, request: Request) -> Response:
        require(caller(request), "workflows.add_machine", "add machines")
        machine = Machine()
        _save(request, machine, NewMachineBody.from_body(request))
        location = {"Location": reverse("api-machine", args=[machine.pk])}
        return Response(_show(request, [machine])[0], status=201, headers=location)


class MachineDetail(APIView):
    @extend_schema(summary="Read a machine", responses=MachineSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_show(request, [visible_resource(request, Machine, id)])[0])

    @extend_schema(summary="Change a machine", request=MachineBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        machine = visible_resource(request, Machine, id)
        require(caller(request), "workflows.change_machine", "change machines")
        _save(request, machine, MachineBody.from_body(request))
        return Response(status=204)

    @extend_schema(summary="Delete a machine", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_machine(caller(request), visible_resource(request, Machine, id))
        return Response(status=204)


class TryConnection(APIView):
    """A connection that fails is a 200 too."""

    @extend_schema(
        summary="Log on and run one line", request=ConnectionTestBody, responses=ConnectionTestSerializer
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        machine = visible_resource(request, Machine, id)
        rights_of(request).require_use(machine)
        chosen = ConnectionTestBody.from_body(request)["credentialId"]
        credential = named_resource(request, Credential, chosen, "credentialId") if chosen else None
        return Response(ConnectionTestSerializer(try_connection(caller(request), machine, credential)).data)


def _save(request: Request, machine: Machine, body: Mapping[str, Any]) -> None:
    machine.name, machine.hostname, machine.tags = body["name"], body["hostname"], body["tags"] or ""
    for field, key in _KEYS_BY_FIELD.items():
        if key in body:
            setattr(machine, field, body[key])
    # The one that it has may stay, even if the caller cannot see it.
    if (chosen := body["defaultCredentialId"]) != machine.default_credential_id:
        machine.default_credential = chosen and named_resource(
            request, Credential, chosen, "defaultCredentialId"
        )
    with renaming_fields(_KEYS_BY_FIELD):
        save_machine(caller(request), machine)


def _show(request: Request, machines: Sequence[Machine]) -> list[dict[str, Any]]:
    usage, shown = usage_of(rights_of(request), machines), MachineSerializer()
    return [shown.to_representation(_ShownMachine(machine, usage[machine.pk])) for machine in machines]
