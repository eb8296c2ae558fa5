"""The routes below /api/machines."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Choice, Guid, Text, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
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

    class Meta:
        model = Machine
        fields = [
            *("id", "name", "hostname", "defaultCredentialId", "tags"),
            *("authentication", "checkCertificate", "caCertificate"),
        ]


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
