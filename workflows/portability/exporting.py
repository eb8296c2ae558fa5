"""The export verb."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.http import HttpResponse
from django.utils import timezone
from django.utils.text import slugify

from nodepilot.core import audit
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.problems import shorten
from workflows.definition.slots import as_guid, slots_in
from workflows.definition.templates import has_template
from workflows.definition.values import Json, indented
from workflows.models import Workflow
from workflows.portability.bundle import MOST_WORKFLOWS
from workflows.portability.masking import Masker, known_secrets
from workflows.portability.places import listed_masks
from workflows.portability.resources import Inventory, Resource
from workflows.rights import Level, Rights

SCHEMA = "nodepilot-workflow-export/v1"
_BATCH = 100


@dataclass(frozen=True)
class Export:
    items: list[dict[str, Json]]
    notes: list[str]
    """What was asked for, but is not in the file."""
    is_single: bool

    @property
    def file_name(self) -> str:
        name = slugify(self.items[0]["name"])[:80] if self.is_single else "workflows"
        return f"{name or 'workflow'}.json"

    def as_json(self) -> dict[str, Json]:
        return {
            "schema": SCHEMA,
            "exportVersion": 1,
            "exportedAt": f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}",
            **({"notes": self.notes} if self.notes else {}),
            **({"workflow": self.items[0]} if self.is_single else {"workflows": self.items}),
        }

    def as_bytes(self) -> bytes:
        # Half a surrogate pair becomes a JSON escape again.
        return (indented(self.as_json()) + "\n").encode(errors="backslashreplace")

    def as_download(self) -> HttpResponse:
        headers = {"Content-Disposition": f'attachment; filename="{self.file_name}"'}
        return HttpResponse(self.as_bytes(), content_type="application/json", headers=headers)


def export_workflows(
    actor: User | None, chosen: Workflow | Iterable[Workflow] | None = None, *, with_called: bool = False
) -> Export:
    """The latest versions, without secrets. Nothing chosen means all that the actor may edit."""
    rights = Rights(actor)
    editable = set(rights.workflows(Level.EDIT).values_list("pk", flat=True))
    if chosen is None:
        if not (editable or rights.folders(Level.EDIT).exists()):
            raise Forbidden("You are not allowed to export workflows.")
        wanted = editable
    else:
        workflows = [chosen] if isinstance(chosen, Workflow) else list(chosen)
        for workflow in workflows:
            rights.require(Level.EDIT, workflow, f"export '{workflow.name}'")
        wanted = {workflow.pk for workflow in workflows}

    inventory, known = Inventory(rights), known_secrets()
    callees = _Callees(rights) if with_called else None
    items, notes = {}, []
    waiting, seen = list(wanted), set(wanted)
    while batch := waiting[-_BATCH:]:
        del waiting[-_BATCH:]
        loaded = list(Workflow.objects.filter(pk__in=batch).select_related("latest_version"))
        for workflow in loaded:
            item = items[workflow.name.casefold(), workflow.created_at, workflow.pk] = _item(
                workflow, inventory, known
            )
            for written, pk in callees.of(item["definition"]) if callees else ():
                if pk not in editable:
                    why = (
                        "you may not edit it"
                        if pk
                        else "no single workflow that you can see has that name or id"
                    )
                    notes.append(f"'{item['name']}' calls '{shorten(written)}', which is left out: {why}.")
                elif pk not in seen:
                    seen.add(pk)
                    waiting.append(pk)
        with transaction.atomic():
            for workflow in loaded:
                audit.record(actor, "workflow.export", workflow, f"version {workflow.latest.number}")
    if len(items) > MOST_WORKFLOWS:
        notes.append(
            f"One import takes {MOST_WORKFLOWS} workflows at most, and this file has {len(items):,}."
        )
    is_single = isinstance(chosen, Workflow) and len(items) == 1
    return Export([items[key] for key in sorted(items)], sorted(set(notes)), is_single)


def dependencies_of(definition: Json) -> list[tuple[str, str]]:
    """The kind and id of each thing that is named by id, in the order of first use."""
    guids = ((slot.kind, slot.guid) for slot in slots_in(definition))
    return list(dict.fromkeys((kind, guid) for kind, guid in guids if guid and guid != PLACEHOLDER))


def calls_in(definition: Json) -> list[str]:
    """The names and ids that it is written to call."""
    written = (slot.value for slot in slots_in(definition) if slot.kind == "workflow")
    texts = (each.strip() for each in written if isinstance(each, str) and not has_template(each))
    return [text for text in dict.fromkeys(texts) if text and text != PLACEHOLDER]


def _item(workflow: Workflow, inventory: Inventory, known: Redactor) -> dict[str, Json]:
    version = workflow.latest
    masker = Masker(known, version.definition, version.name, version.description)
    definition, description = masker.definition(version.definition), masker.text(version.description)
    texts = {"name": masker.text(version.name), **({"description": description} if description else {})}
    limit = workflow.max_concurrent_executions
    item = {
        **texts,
        "sourceId": str(workflow.pk),
        "isEnabled": workflow.is_enabled,
        "maxConcurrentExecutions": limit,
        "onLimit": None if workflow.on_limit == Workflow.OnLimit.QUEUE else workflow.on_limit,
        "dependencies": [
            inventory[kind].visible.get(guid, Resource(kind, guid)).as_dependency()
            for kind, guid in dependencies_of(definition)
        ],
        "masked": listed_masks(texts) + listed_masks(definition) or None,
        "definition": definition,
    }
    return {key: value for key, value in item.items() if value is not None}


class _Callees:
    """Finds called workflows as a run would, without a query for each call."""

    def __init__(self, rights: Rights) -> None:
        self._exact: dict[str, list[UUID]] = defaultdict(list)
        self._folded: dict[str, list[UUID]] = defaultdict(list)
        for pk, name in rights.workflows().values_list("pk", "name"):
            self._exact[str(pk)].append(pk)
            self._exact[name].append(pk)
            self._folded[name.casefold()].append(pk)

    def of(self, definition: Json) -> Iterator[tuple[str, UUID | None]]:
        for written in calls_in(definition):
            found = self._exact.get(as_guid(written) or written) or self._folded.get(written.casefold(), [])
            yield written, found[0] if len(found) == 1 else None
