"""The routes below /api/connections. No answer holds a password."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.remote.databases import DatabaseTest, try_database
from nodepilot.core.api.fields import Choice, Text, TextOrNull
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import route
from workflows.models.connection import Connection
from workflows.resources.api.views import FullViewSet, IsStored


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


class DatabaseConnectionSerializer(ModelSerializer[Connection]):
    hasPassword = IsStored(source="sealed_password")

    class Meta:
        model = Connection
        fields = [
            *("id", "name", "description", "provider", "host", "port", "database", "username"),
            *("tls", "caCertificate", "isReadOnly"),
        ]


class DatabaseTestSerializer(serializers.Serializer[DatabaseTest]):
    success = serializers.BooleanField()
    version = TextOrNull()
    error = TextOrNull()


class Connections(FullViewSet[Connection]):
    serializer_class = DatabaseConnectionSerializer
    body = DatabaseConnectionBody
    summaries = {"list": "List database connections", "create": "Store a database connection"}

    @route("POST {id}/test", "Log on to the database", DatabaseTestSerializer)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        return Response(DatabaseTestSerializer(try_database(self.user, self.get_object())).data)
