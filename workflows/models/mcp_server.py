import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from nodepilot.core.fields import SecretField
from workflows.models.base import NamedModel


class Transport(models.TextChoices):
    STDIO = "stdio", "A program on the worker's host (stdio)"
    HTTP = "streamableHttp", "A URL (streamable HTTP)"


class McpServer(NamedModel):
    """A Model Context Protocol server, whose tools agents may call once an admin has approved them."""

    is_enabled = models.BooleanField("enabled", default=True)
    transport = models.CharField(max_length=20, choices=Transport, default=Transport.STDIO)
    command = models.CharField(max_length=2000, blank=True, help_text="The program's absolute path.")
    arguments = models.JSONField(default=list, blank=True)
    endpoint = models.CharField(max_length=2000, blank=True, help_text="Such as https://mcp.example.com/mcp.")
    # A map of environment variables (stdio) or headers (HTTP); empty if there are none.
    sealed_secrets = SecretField(blank=True, masked_in_runs=False)
    # Approvals are tied to this value, so each edit voids them.
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["name"]
        verbose_name = "MCP server"


class ToolApproval(models.Model):
    """An admin's consent to one tool, as it was described by the server as it was set up at that time."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    server = models.ForeignKey(McpServer, models.CASCADE, related_name="approvals")
    tool_name = models.CharField(max_length=200)
    server_updated_at = models.DateTimeField()
    contract_sha256 = models.CharField(max_length=64)
    approved_at = models.DateTimeField(default=timezone.now)
    approved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["tool_name"]
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["server", "tool_name"], name="one_approval_per_tool")]

    def __str__(self) -> str:
        return self.tool_name
