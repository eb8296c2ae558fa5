"""Teaches drf-spectacular the API's conventions, so that a view only names its body and its answer."""

import inspect
import re
from typing import Any

from django.conf import settings
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers


class ProblemSerializer(serializers.Serializer[None]):
    """Some codes add keys of their own, such as `errors`, `problems` or `currentVersion`."""

    status = serializers.IntegerField()
    title = serializers.CharField()
    detail = serializers.CharField(help_text="For people.")
    instance = serializers.CharField(help_text="The path of the request.")  # type: ignore[assignment]
    code = serializers.CharField(help_text="For programs.")
    traceId = serializers.CharField(help_text="Finds the request in the server's log.")


class RouteSchema(AutoSchema):
    def map_parsers(self) -> list[Any]:
        """The views have no parsers, since each reads its body under a size limit of its own."""
        return ["application/json"]

    def get_operation_id(self) -> str:
        """Path variables count, or a list and one of its items would share an id."""
        words = re.findall(r"[a-z]+", self.path.removeprefix("/api").replace("{", "by-").lower())
        return "_".join([self.method.lower(), *words])

    def get_description(self) -> str:  # type: ignore[override]
        """A viewset's docstring is about all its routes, so only the handler's own describes one."""
        if action := getattr(self.view, "action", None):
            return inspect.cleandoc(getattr(self.view, action).__doc__ or "")
        return super().get_description()

    def _is_list_view(self, serializer: Any = None) -> bool:
        """The answer says whether it is an array. That of a viewset's `list` may be a page."""
        return isinstance(serializer, serializers.ListSerializer)

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        refusal = OpenApiResponse(ProblemSerializer, "A refusal or an error.")
        shape = self._get_response_for_code(  # type: ignore[no-untyped-call]
            refusal, "default", ["application/problem+json"]
        )
        return super()._get_response_bodies(direction) | {"default": shape}


class ChoiceSchema(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    target_class = "nodepilot.core.api.fields.Choice"

    def map_serializer_field(self, auto_schema: AutoSchema, direction: str) -> dict[str, Any]:
        words = [str(word) for word in self.target.words.values()]
        return {"type": "string", "enum": [*words, None] if self.target.allow_null else words}


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "nodepilot.core.api.authentication.BearerAuthentication"
    name = "token"
    priority = 1

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}


class CookieScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "nodepilot.core.api.authentication.CookieAuthentication"
    name = "cookie"
    priority = 1

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {
            "type": "apiKey",
            "in": "cookie",
            "name": settings.SESSION_COOKIE_NAME,
            "description": f"Writes also need the {settings.CSRF_COOKIE_NAME} cookie's value as X-CSRFToken.",
        }
