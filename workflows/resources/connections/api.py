"""The routes below /api/connections. No answer holds a password."""

import uuid

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.remote.database_test import DatabaseTest, try_database
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Text, TextOrNull
from nodepilot.core.api.inputs import Input, renaming_fields
from nodepilot.core.roles import require
from workflows.api.access import listed_or_forbidden, visible_resource
from workflows.models.connection import Connection
from workflows.resources.connections.verbs import delete_connection, save_connection


class DatabaseConnectionBody(Input):
    name = Text()
    description = Text(allow_null=True, default=None)
    provider = Choice(Connection.Provider.values)
    host = Text(allow_null=True, default=None)
    port = serializers.IntegerField(allow_null=True, default=None, min_value=1, max_value=65535)
    database = Text(allow_null=True, default=None, help_text="For SQLite, the file's full path.")
    username = Text(allow_null=True, default=None)
    password = Text(allow_null=True, default=None, help_text="Null keeps the stored one; empty removes it.")
    tls = Choice(Connection.Tls.values, default=Connection.Tls.VERIFY_FULL.value)
    caCertificate = Text(allow_null=True, default=None)
    isReadOnly = serializers.BooleanField(required=False, help_text="Left out, it stays as it is.")


class DatabaseConnectionSerializer(serializers.Serializer[Connection]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    description = TextOrNull()
    provider = Choice(Connection.Provider.values)
    host = TextOrNull()
    port = serializers.IntegerField(allow_null=True)
    database = TextOrNull()
    username = TextOrNull()
    hasPassword = serializers.SerializerMethodField()
    tls = Choice(Connection.Tls.values)
    caCertificate = TextOrNull(source="ca_certificate")
    isReadOnly = serializers.BooleanField(source="is_read_only")

    def get_hasPassword(self, connection: Connection) -> bool:
        return bool(connection.sealed_password)


class DatabaseTestSerializer(serializers.Serializer[DatabaseTest]):
    success = serializers.BooleanField()
    version = TextOrNull()
    error = TextOrNull()


_shown = DatabaseConnectionSerializer().to_representation


class Connections(APIView):
    @extend_schema(summary="List database connections", responses=DatabaseConnectionSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response([_shown(each) for each in listed_or_forbidden(request, Connection)])

    @extend_schema(
        summary="Store a database connection",
        request=DatabaseConnectionBody,
        responses={201: DatabaseConnectionSerializer},
    )
    def post(self, request: Request) -> Response:
        connection = _saved(request, Connection(), "add")
        location = {"Location": reverse("api-connection", args=[connection.pk])}
        return Response(_shown(connection), status=201, headers=location)


class ConnectionDetail(APIView):
    @extend_schema(summary="Read a database connection", responses=DatabaseConnectionSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_shown(visible_resource(request, Connection, id)))

    @extend_schema(
        summary="Change a database connection", request=DatabaseConnectionBody, responses={204: None}
    )
    def put(self, request: Request, id: uuid.UUID) -> Response:
        _saved(request, visible_resource(request, Connection, id), "change")
        return Response(status=204)

    @extend_schema(summary="Delete a database connection", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_connection(caller(request), visible_resource(request, Connection, id))
        return Response(status=204)


class TryDatabase(APIView):
    @extend_schema(summary="Log on to the database", request=None, responses=DatabaseTestSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        test = try_database(caller(request), visible_resource(request, Connection, id))
        return Response(DatabaseTestSerializer(test).data)


def _saved(request: Request, connection: Connection, action: str) -> Connection:
    require(caller(request), f"workflows.{action}_connection", f"{action} connections")
    body = DatabaseConnectionBody.from_body(request)
    for name in ("name", "description", "provider", "host", "database", "username", "tls"):
        setattr(connection, name, body[name] or "")
    connection.port, connection.ca_certificate = body["port"], body["caCertificate"] or ""
    connection.is_read_only = body.get("isReadOnly", connection.is_read_only)
    with renaming_fields({"ca_certificate": "caCertificate"}):
        save_connection(caller(request), connection, body["password"])
    return connection
