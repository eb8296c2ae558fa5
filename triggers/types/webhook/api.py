"""/api/webhooks/{name or id}/{path}."""

from typing import Any
from urllib.parse import quote

from django.urls import path
from django.utils.datastructures import CaseInsensitiveMapping
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.states import Status
from nodepilot.core.addresses import client_address
from nodepilot.core.api.inputs import read_bytes
from nodepilot.core.api.problems import CONTENT_TYPE_AS_SENT
from nodepilot.core.errors import Conflict, Refusal
from triggers.types.webhook.call import Call
from triggers.types.webhook.receiving import note_unread, receive
from workflows.definition.reading import MIB

MOST_BODY_BYTES = MIB
_ASCII = bytes(range(128))


class WebhookAnswerSerializer(serializers.Serializer[None]):
    workflowId = serializers.UUIDField(required=False)
    executionId = serializers.UUIDField(required=False)
    message = serializers.CharField(help_text="`Triggered`, or `Pong` for GitHub's ping.")


@extend_schema(
    summary="Call a workflow's webhook",
    description="Send X-Webhook-Secret or a signature. The body may be any text. A refusal is a 404, "
    "and a run that is skipped at the workflow's limit a 409.",
    parameters=[
        OpenApiParameter(
            "address", str, "path", description="The workflow's name or id, a slash, and the webhook's path."
        )
    ],
    request=OpenApiTypes.OBJECT,
    responses={202: WebhookAnswerSerializer, 200: WebhookAnswerSerializer},
)
class Webhook(APIView):
    authentication_classes = []
    permission_classes = []

    def post(self, request: Request, address: str) -> Response:
        client = client_address(request)
        workflow, _, rest = address.partition("/")
        try:
            # Before the workflow is looked for, so that this answer is the same whether or not there is one.
            body = read_bytes(request, MOST_BODY_BYTES)
        except Refusal as refusal:
            note_unread(workflow, client, str(refusal))
            raise
        # Some clients send bytes that they should have escaped.
        query = quote(request.META.get("QUERY_STRING", "").encode("latin-1", "replace"), safe=_ASCII)
        method = request.method or ""
        as_sent = request.META.get(CONTENT_TYPE_AS_SENT)
        headers = CaseInsensitiveMapping(
            {**request.headers, **({"Content-Type": as_sent} if as_sent else {})}
        )
        run = receive(Call(method, request.path, workflow, rest.strip("/"), query, headers, body, client))
        if run is None:
            return Response({"message": "Pong"})
        if run.status == Status.SKIPPED:
            # Senders go by the status alone, and would take a 202 for done.
            ids = {"workflowId": str(run.workflow_id), "executionId": str(run.pk)}
            raise Conflict(f"The run was skipped. {run.error_message}", "run_skipped", **ids)
        return Response({"workflowId": run.workflow_id, "executionId": run.pk, "message": "Triggered"}, 202)

    get = put = delete = post

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """A wrong method is a refusal like any other."""
        return self.post(request, kwargs["address"])

    options = http_method_not_allowed


urlpatterns = [path("webhooks/<path:address>", Webhook.as_view())]
