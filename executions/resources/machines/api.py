"""The routes below /api/machines."""

import uuid
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.remote.connection_test import ConnectionTest, try_connection
from executions.resources.machines.usage import usage_of
from nodepilot.core.api.fields import Choice, Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import route
from nodepilot.core.fields import storable
from workflows.models import Credential, Machine
from workflows.resources.api.views import Body, FullViewSet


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


class MachineSerializer(ModelSerializer[Machine]):
    winRmPort = serializers.IntegerField(source="port")
    useSsl = serializers.BooleanField(source="use_tls")
    lastConnectivityCheck = Time(source="checked_at", allow_null=True)
    isReachable = serializers.BooleanField(source="is_reachable")
    usedByWorkflowCount = serializers.IntegerField(source="usage.workflows")
    recentStepCount = serializers.IntegerField(source="usage.recent_steps")
    recentFailedStepCount = serializers.IntegerField(source="usage.recent_failed_steps")
    activeRunCount = serializers.IntegerField(source="usage.active_runs")

    class Meta:
        model = Machine
        fields = [
            *("id", "name", "hostname", "defaultCredentialId", "tags"),
            *("authentication", "checkCertificate", "caCertificate"),
        ]


class ConnectionTestBody(Input):
    credentialId = Guid(allow_null=True, default=None, help_text="Null means the machine's default.")


class ConnectionTestSerializer(serializers.Serializer[ConnectionTest]):
    success = serializers.BooleanField()
    computerName = TextOrNull(source="computer_name")
    error = TextOrNull()
    stage = TextOrNull(help_text="Where it failed, such as `dns`, `port`, `tls` or `logon`.")
    credentialUsed = TextOrNull(source="credential.name")


class Machines(FullViewSet[Machine]):
    serializer_class = MachineSerializer
    body = MachineBody
    new_body = NewMachineBody
    keys = {"port": "winRmPort", "use_tls": "useSsl"}
    summaries = {"create": "Register a machine"}

    def list(self, request: Request) -> Response:
        return self.show(self.get_queryset(), many=True)

    def save(self, resource: Machine, body: Body) -> None:
        # The one that it has may stay, even if the caller cannot see it.
        if (chosen := body["defaultCredentialId"]) != resource.default_credential_id:
            resource.default_credential = chosen and self.named_in_body(
                Credential, chosen, "defaultCredentialId"
            )
        self.kind.save(self.user, resource)

    def show(self, shown: Any, *, many: bool = False) -> Response:
        machines = list(shown) if many else [shown]
        usage = usage_of(self.rights, machines)
        for machine in machines:
            machine.usage = usage[machine.pk]
        return super().show(machines if many else shown, many=many)

    @route("POST {id}/test", "Log on and run one line", ConnectionTestSerializer, body=ConnectionTestBody)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        """A connection that fails is a 200 too."""
        machine = self.get_object()
        self.rights.require_use(machine)
        chosen = ConnectionTestBody.from_body(request)["credentialId"]
        credential = self.named_in_body(Credential, chosen, "credentialId") if chosen else None
        return Response(ConnectionTestSerializer(try_connection(self.user, machine, credential)).data)
