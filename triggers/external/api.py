"""POST /api/trigger/{name or id}."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.urls import path, reverse
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.api.inputs import NamedValues
from executions.api.representations import ExecutionSerializer, show_execution, show_new_execution
from nodepilot.core.addresses import client_address
from nodepilot.core.api.inputs import StartInput
from triggers import rate_limit
from triggers.external.verbs import UnknownKey, find_key, start_with_key
from triggers.models import TriggerKey
from workflows.rights import Rights

MOST_BODY_BYTES = 256 * 1024
_REFUSED = "calls with a trigger key"


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, TriggerKey]:
        key = find_key(request.headers.get("X-Api-Key", "").strip())
        if key is None:
            # A key cannot be guessed, so a valid one goes through whatever its address has done.
            limit = settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE
            window = rate_limit.count(client_address(request), [_REFUSED], limit)
            raise rate_limit.throttled(window) if window.refusals[_REFUSED] > limit else UnknownKey()
        # The caller holds a key, not its maker's account.
        return AnonymousUser(), key


class KeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = KeyAuthentication
    name = "triggerKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, Any]:
        return {"type": "apiKey", "in": "header", "name": "X-Api-Key"}


class TriggerBody(StartInput):
    parameters = NamedValues(allow_null=True, default=None)


class Trigger(APIView):
    authentication_classes = [KeyAuthentication]
    permission_classes = []

    @extend_schema(
        summary="Start a workflow with a trigger key",
        parameters=[
            OpenApiParameter("workflow", str, "path", description="Its published name, or its id."),
            OpenApiParameter(
                "Idempotency-Key", str, "header", description="Sent again within 24 h, it starts nothing."
            ),
        ],
        request=TriggerBody,
        responses={202: ExecutionSerializer, 200: ExecutionSerializer},
    )
    def post(self, request: Request, workflow: str) -> Response:
        assert isinstance(request.auth, TriggerKey)
        idempotency_key = request.headers.get("Idempotency-Key", "").strip()
        parameters = TriggerBody.from_body(request, MOST_BODY_BYTES)["parameters"] or {}
        started = start_with_key(request.auth, workflow, parameters, idempotency_key)
        headers = {"Location": reverse("executions-detail", args=[started.run.pk])}
        if started.is_replay:
            return Response(
                show_execution(Rights(request.auth.maker), started.run.pk),
                headers=headers | {"Idempotent-Replayed": "true"},
            )
        return Response(show_new_execution(started.run), status=202, headers=headers)


# A workflow's name may hold slashes.
urlpatterns = [path("trigger/<path:workflow>", Trigger.as_view())]
