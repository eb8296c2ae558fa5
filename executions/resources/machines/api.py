"""Testing a machine's connection, and how much each machine is used."""

import uuid
from typing import Any

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.remote.connection_test import ConnectionTest, try_connection
from executions.resources.machines.usage import usage_of
from nodepilot.core.api.fields import Guid, TextOrNull
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.views import route
from workflows.models import Credential
from workflows.resources.machines.api import Machines, MachineSerializer


class ConnectionTestBody(Input):
    credentialId = Guid(allow_null=True, default=None, help_text="Null means the machine's default.")


class ConnectionTestSerializer(serializers.Serializer[ConnectionTest]):
    success = serializers.BooleanField()
    computerName = TextOrNull(source="computer_name")
    error = TextOrNull()
    stage = TextOrNull(help_text="Where it failed, such as `dns`, `port`, `tls` or `logon`.")
    credentialUsed = TextOrNull(source="credential.name")


@extend_schema_serializer(component_name="Machine")
class UsedMachineSerializer(MachineSerializer):
    usedByWorkflowCount = serializers.IntegerField(source="usage.workflows")
    recentStepCount = serializers.IntegerField(source="usage.recent_steps")
    recentFailedStepCount = serializers.IntegerField(source="usage.recent_failed_steps")
    activeRunCount = serializers.IntegerField(source="usage.active_runs")


class UsedMachines(Machines):
    serializer_class = UsedMachineSerializer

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
