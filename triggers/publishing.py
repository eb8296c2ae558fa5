"""Signal receivers that keep the sources in step with what is published, in the same transaction."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Model
from django.utils import timezone

from nodepilot.core.fields import storable
from triggers.models.sources import Health, TriggerSource, new_stamp
from triggers.types.contract import Trigger, WatchedTrigger
from triggers.types.manual.node import ManualTrigger
from workflows.definition.catalog import catalog
from workflows.definition.graph import Node
from workflows.definition.problems import shorten
from workflows.definition.templates import has_template
from workflows.definition.values import compact
from workflows.models import GlobalVariable, Workflow


def plain_globals() -> dict[str, str]:
    """A trigger's settings are shown on its page, so they cannot hold a secret."""
    return dict(GlobalVariable.objects.filter(is_secret=False).values_list("name", "stored_value"))


def follow_workflow(instance: Workflow, **_: Any) -> None:
    if instance.published_version_id:
        _WorkflowSources(instance).update()


@transaction.atomic
def follow_globals(**_: Any) -> None:
    readers = TriggerSource.objects.active().filter(reads_globals=True).values("workflow")
    for workflow in Workflow.objects.filter(pk__in=readers).order_by("pk").select_for_update(no_key=True):
        _WorkflowSources(workflow).update()


def follow_dependency(sender: type[Model], **_: Any) -> None:
    """The sources whose settings can name such a row are configured again, and keep their cursors."""
    label = sender._meta.label
    types = [name for name, each in catalog.items() if isinstance(each, Trigger) and label in each.depends_on]
    TriggerSource.objects.active().filter(type__in=types).update(revision=new_stamp())


class _WorkflowSources:
    def __init__(self, workflow: Workflow) -> None:
        assert workflow.published_version
        self._workflow, self._version = workflow, workflow.published_version

    def update(self) -> None:
        rows = TriggerSource.objects.filter(workflow=self._workflow)
        if not self._workflow.is_enabled:
            rows.active().update(health=Health.OFF, epoch=new_stamp(), next_fire_at=None, failing_since=None)
            return
        known = {row.node_id: row for row in rows.defer("cursor_json")}
        for node in self._nodes():
            row, wanted = known.pop(storable(node.id), None), self._describe(node)
            if row is None or row.health == Health.OFF or row.fingerprint != wanted["fingerprint"]:
                wanted |= _fresh_start(wanted["is_watched"])
            if row is None:
                TriggerSource.objects.create(workflow=self._workflow, node_id=node.id, **wanted)
            elif "epoch" in wanted or row.version_id != self._version.pk:
                rows.filter(pk=row.pk).update(revision=new_stamp(), **wanted)
        if known:
            rows.filter(pk__in=[row.pk for row in known.values()]).delete()

    def _nodes(self) -> Iterator[Node]:
        if set(self._version.trigger_types) - {ManualTrigger.name}:
            graph = self._version.graph
            yield from (graph.nodes[i] for i in graph.roots if graph.nodes[i].type != ManualTrigger.name)

    def _describe(self, node: Node) -> dict[str, Any]:
        node_type = catalog.get(node.type)
        summary, settings, reads_globals = "", "", False
        if isinstance(node_type, WatchedTrigger):
            settings = compact([node_type.watched_keys(node), node.target, node.credential_id])
            reads_globals = has_template(settings)
            try:
                values = self._globals if reads_globals else {}
                config, *where = node_type.settings_of(node, self._version.graph, values)
                summary = node_type.summary(config)
                settings = repr([config.model_dump(exclude_defaults=True), where])
            except ValueError:
                pass  # The watcher meets the same error, and reports it.
        fingerprint = ascii([node.type, self._workflow.cluster, settings])
        return {
            "version": self._version,
            "type": node.type,
            "label": shorten(node.label, 200),
            "summary": shorten(summary, 500),
            "cluster": self._workflow.cluster,
            "is_watched": isinstance(node_type, WatchedTrigger),
            "reads_globals": reads_globals,
            "fingerprint": hashlib.sha256(fingerprint.encode()).hexdigest(),
        }

    @cached_property
    def _globals(self) -> dict[str, str]:
        return plain_globals()


def _fresh_start(is_watched: bool) -> dict[str, Any]:
    return {
        "epoch": new_stamp(),
        "since": timezone.now(),
        "cursor_json": "",
        "handed_to": None,
        "health": Health.STARTING if is_watched else Health.HEALTHY,
        "failing_since": None,
        "next_fire_at": None,
        "overlaps_in_a_row": 0,
        "overlapping_since": None,
    }
