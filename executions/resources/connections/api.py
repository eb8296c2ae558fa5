"""The route that tests a database connection."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.remote.database_test import DatabaseTest, try_database
from nodepilot.core.api.fields import TextOrNull
from nodepilot.core.api.views import route
from workflows.resources.connections.api import Connections


class DatabaseTestSerializer(serializers.Serializer[DatabaseTest]):
    success = serializers.BooleanField()
    version = TextOrNull()
    error = TextOrNull()


class TestedConnections(Connections):
    @route("POST {id}/test", "Log on to the database", DatabaseTestSerializer)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        return Response(DatabaseTestSerializer(try_database(self.user, self.get_object())).data)
