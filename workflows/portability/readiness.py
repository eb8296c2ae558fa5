"""Which imported workflows could be published but would fail, because of the workflows that they call."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.problems import shorten
from workflows.definition.slots import as_guid, nodes_in, slots_of
from workflows.definition.templates import has_template
from workflows.definition.values import Json, to_text
from workflows.models import Workflow
from workflows.portability.assessment import Assessment
from workflows.rights import Rights


def note_unready_callees(assessments: Mapping[int, Assessment], rights: Rights) -> None:
    """Adds to `waits_for`, for callers at any distance."""
    arrived = {each.entry.workflow_id: each for each in assessments.values() if each.workflow}
    callees, callers = _Callees(rights, arrived), defaultdict(list)
    for caller in arrived.values():
        for written in dict.fromkeys(_enabled_calls(caller.definition)):
            found, name = callees.called(written), caller.shown(shorten(written))
            if len(found) != 1:
                how_many = "several workflows are" if found else "no workflow that you may see is"
                caller.waits_for.append(f"It calls '{name}', but {how_many} called so.")
            elif str(found[0].pk) in arrived:
                callers[str(found[0].pk)].append(caller)
            elif not found[0].is_enabled:
                caller.waits_for.append(f"It calls '{found[0].name}', which is not enabled.")
    unready = [each for each in arrived.values() if each.state != "ready"]
    for callee in unready:
        for caller in (each for each in callers[callee.entry.workflow_id] if each is not callee):
            if caller.state == "ready":
                unready.append(caller)
            caller.waits_for.append(f"It calls '{callee.workflow}', which is not ready.")


def _enabled_calls(definition: Json) -> Iterator[str]:
    """Names and ids, without those in disabled steps and in the bodies of disabled loops."""
    disabled = set()
    for path, type_name, data in nodes_in(definition):
        if data.get("disabled") is True or any(path[:end] in disabled for end in range(len(path))):
            disabled.add(path)
            continue
        for slot in slots_of(type_name, data):
            written = to_text(slot.value).strip() if slot.kind == "workflow" else ""
            if written not in ("", PLACEHOLDER) and not has_template(written):
                yield written


class _Callees:
    """Finds what `Workflow.objects.find` would, also among the workflows of a preview, in one query."""

    def __init__(self, rights: Rights, arrived: Mapping[str, Assessment]) -> None:
        self._rights, self._arrived = rights, arrived

    def called(self, written: str) -> list[Workflow]:
        found = self._by_key.get(as_guid(written) or written.casefold(), [])
        return [each for each in found if each.name == written] or found

    @cached_property
    def _by_key(self) -> dict[str, list[Workflow]]:
        coming = {each.workflow for each in self._arrived.values() if each.workflow}
        by_key = defaultdict(list)
        for workflow in coming.union(self._rights.workflows().only("name", "is_enabled")):
            for key in {str(workflow.pk), workflow.name.casefold()}:
                by_key[key].append(workflow)
        return by_key
