"""A published workflow's webhook: its settings, its secret, and whether it can work at all."""

from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from pydantic import ValidationError

from executions.connectors import signing
from triggers.models.sources import Health, TriggerSource
from triggers.types.webhook.call import Refused
from triggers.types.webhook.node import GITHUB, HMAC_V2, WebhookTrigger, answering_node
from workflows.definition.bus import DataBus
from workflows.definition.config import describe
from workflows.definition.graph import Graph, Node
from workflows.definition.templates import TemplateError, has_template
from workflows.models import WorkflowVersion
from workflows.resources.globals.values import current_globals
from workflows.uses import Authority


@dataclass(frozen=True)
class Endpoint:
    version_id: UUID
    node: Node

    def config(self) -> WebhookTrigger.Config:
        try:
            return WebhookTrigger.Config.from_written(self.node.config)
        except ValidationError as failure:
            raise Refused(f"Invalid settings: {describe(failure)}") from None

    def secret(self, config: WebhookTrigger.Config) -> str:
        """Empty only where the installation allows a webhook without one."""
        is_signed = config.signature_mode in (HMAC_V2, GITHUB)
        if not (config.secret.strip() or is_signed):
            if settings.NODEPILOT_WEBHOOK_ALLOW_NO_SECRET:
                return ""
            raise Refused("The webhook has no secret. Give it one, and publish the workflow.")
        secret = self._with_globals(config.secret) if has_template(config.secret) else config.secret
        if not secret.strip():
            raise Refused("The webhook's secret is empty.")
        if is_signed and signing.is_weak(secret):
            raise Refused(f"The webhook's secret has fewer than {signing.SHORTEST_SECRET_BYTES} bytes.")
        return secret

    def _with_globals(self, text: str) -> str:
        """Those that a run of this version could read."""
        publisher = WorkflowVersion.objects.values_list("published_by", "approved_uses").get(
            pk=self.version_id
        )
        seen = current_globals().as_seen_by(Authority(*publisher))
        bus = DataBus(Graph((), ()), globals=seen.values, withheld_globals=seen.withheld)
        try:
            return str(bus.expand(text, self.node))
        except TemplateError as error:
            raise Refused(f"The webhook's secret cannot be read. {error}") from None


@lru_cache(maxsize=4096)
def endpoint_of(version_id: UUID) -> Endpoint | None:
    """Cached, so that a caller without the secret cannot make us parse a large definition again and again."""
    version = WorkflowVersion.objects.filter(pk=version_id).first()
    node = answering_node(version.graph) if version else None
    return Endpoint(version_id, node) if node else None


def check_health() -> None:
    """Shows a webhook that would refuse everyone as failing, before any caller finds out."""
    sources = TriggerSource.objects.active().filter(type=WebhookTrigger.name)
    for source in sources.defer("cursor_json"):
        row, now = sources.filter(pk=source.pk, version=source.version_id), timezone.now()
        fault = _fault_of(source)
        if fault and (source.health, source.last_error) != (Health.FAILING, fault):
            since = source.failing_since or now
            row.update(health=Health.FAILING, failing_since=since, last_error=fault, last_error_at=now)
        elif not fault and source.health == Health.FAILING and not source.is_held_up:
            row.update(health=Health.HEALTHY, failing_since=None)


def _fault_of(source: TriggerSource) -> str:
    endpoint = endpoint_of(source.version_id)
    if endpoint is None or endpoint.node.id != source.node_id:
        return "It gets no calls, since only a workflow's first webhook counts."
    try:
        endpoint.secret(endpoint.config())
    except Refused as refusal:
        return str(refusal)
    return ""
