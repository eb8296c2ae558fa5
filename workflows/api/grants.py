"""The routes that end in /grants."""

import uuid
from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import Group
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Text
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.api.views import describe, one_of
from nodepilot.core.errors import Forbidden, Refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.api.access import rights_of, visible_folder, visible_workflow
from workflows.definition.problems import shorten
from workflows.models import Folder, Workflow
from workflows.rights import GRANTABLE
from workflows.verbs.grants import Grantable, grant, grants_on, may_grant

_RIGHTS = [*(level.name.lower() for level in GRANTABLE), "use"]


class GrantBody(Input):
    """Names either a user or a group. Workflows and folders take view to manage; the rest take use."""

    user = Text(allow_null=True, default=None)
    group = Text(allow_null=True, default=None)
    right = Choice(_RIGHTS, allow_null=True, help_text="Null takes the holder's grant away.")


class GrantSerializer(serializers.Serializer[None]):
    user = serializers.CharField(allow_null=True)
    group = serializers.CharField(allow_null=True)
    right = Choice(_RIGHTS)


class Grants(APIView):
    model: type[Any] = Workflow

    @describe("List the grants on this object itself", GrantSerializer(many=True))
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(
            [
                {
                    "user": each.holder.username if isinstance(each.holder, User) else None,
                    "group": each.holder.name if isinstance(each.holder, Group) else None,
                    "right": each.right,
                }
                for each in grants_on(caller(request), self._subject(request, id))
            ]
        )

    @describe("Set one holder's grant", body=GrantBody)
    def put(self, request: Request, id: uuid.UUID) -> Response:
        subject = self._subject(request, id)
        # Before the holder is looked up, or anyone could probe for account names.
        if not may_grant(rights_of(request), subject):
            raise Forbidden("You are not allowed to manage the rights on this.")
        body = GrantBody.from_body(request)
        grant(caller(request), subject, _holder(body), body["right"])
        return Response(status=204)

    def _subject(self, request: Request, pk: uuid.UUID) -> Grantable:
        if self.model is Workflow:
            return visible_workflow(request, pk)
        if self.model is Folder:
            return visible_folder(request, pk)
        resource: Grantable = one_of(rights_of(request).visible(self.model), pk)
        return resource


def _holder(body: Mapping[str, Any]) -> User | Group:
    if (body["user"] is None) == (body["group"] is None):
        raise Refusal("Name either a user or a group.")
    kind = "group" if body["user"] is None else "user"
    name = storable(body[kind])
    holder = (
        Group.objects.filter(name=name) if kind == "group" else User.objects.filter(username=name)
    ).first()
    if holder is None:
        raise invalid(kind, f"There is no {kind} '{shorten(name)}'.")
    return holder
