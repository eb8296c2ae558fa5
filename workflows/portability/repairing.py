"""The verbs that change workflows from their import report: choosing targets, and accepting findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

from django.db import transaction

from nodepilot.core.errors import Conflict, NotFound, Refusal
from nodepilot.core.models import User
from workflows.definition.findings import findings_in
from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.picks import Path
from workflows.definition.slots import as_guid, written
from workflows.definition.values import Json
from workflows.models import Workflow
from workflows.models.import_report import ImportReport
from workflows.portability.assessment import slots_by_fingerprint
from workflows.portability.binding import rebind
from workflows.portability.record import REMOVE, Dependency, Record, State, Use
from workflows.portability.reporting import visible_reports
from workflows.portability.resources import Inventory
from workflows.rights import Level, Rights
from workflows.verbs.editing import revise


@dataclass
class Repair:
    changed: list[Workflow] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    """Of the workflows that could not be changed. The same choice can be made again later."""


def repair(actor: User | None, stored: ImportReport, choices: Mapping[int, str]) -> Repair:
    """`choices` has a target's id, or REMOVE, by dependency number. Each workflow gets one new version.

    One choice reaches every node that uses the dependency. A node that someone has given another value
    since is left alone.
    """
    rights = Rights(actor)
    record, inventory = _record_of(rights, stored), Inventory(rights)
    targets = {number: _target(record, number, choice, inventory) for number, choice in choices.items()}
    wanted: dict[str, list[tuple[Use, str]]] = defaultdict(list)
    for number, target in targets.items():
        for use in record.dependencies[number - 1].uses:
            wanted[record.entries[use.entry].workflow_id].append((use, target))

    changes = {workflow_id: partial(_apply, uses) for workflow_id, uses in wanted.items()}
    result = _revise_each(rights, changes, "Repaired", "No node is left that this would change.")
    _remember(stored, targets, result.changed, f"by {actor.username}" if actor else "on the command line")
    return result


def accept(actor: User | None, stored: ImportReport, finding_ids: Iterable[str]) -> Repair:
    """They no longer block publishing. Each workflow gets one new version, which says who accepted what."""
    rights = Rights(actor)
    own = {entry.workflow_id for entry in _record_of(rights, stored).entries if entry.workflow_id}
    keys: dict[str, set[str]] = defaultdict(set)
    for finding_id in finding_ids:
        workflow_id, _, key = finding_id.partition(".")
        keys[workflow_id].add(key)
    who = actor.username if actor else "the command line"
    changes = {workflow_id: partial(_mark, keys[workflow_id], who) for workflow_id in own & keys.keys()}
    return _revise_each(rights, changes, "Accepted", "None of these findings is open.")


def _mark(keys: set[str], who: str, definition: Json) -> bool:
    chosen = [each for each in findings_in(definition) if each.key in keys and not each.accepted]
    for finding in chosen:
        finding.raw["accepted"] = who
    return bool(chosen)


def _record_of(rights: Rights, stored: ImportReport) -> Record:
    if not visible_reports(rights).filter(pk=stored.pk, is_preview=False).exists():
        raise NotFound("There is no such import report.")
    return Record.from_text(stored.content)


def _revise_each(
    rights: Rights, changes: Mapping[str, Callable[[Json], bool]], done: str, if_none: str
) -> Repair:
    """`changes` are by workflow id. Refuses if no workflow was changed."""
    result = Repair()
    for workflow in rights.workflows(Level.EDIT).filter(pk__in=list(changes)).order_by("name"):
        try:
            if revise(rights.user, workflow, changes[str(workflow.pk)], f"{done} in the import report"):
                result.changed.append(workflow)
        except Refusal as error:
            result.refusals.append(type(error)(f"'{workflow.name}': {error}", error.code, **error.extras))
    if not result.changed:
        raise result.refusals[0] if result.refusals else Conflict(if_none)
    return result


def _target(record: Record, number: int, choice: str, inventory: Inventory) -> str:
    if not 1 <= number <= len(record.dependencies):
        raise NotFound(f"There is no dependency {number}.")
    dependency: Dependency = record.dependencies[number - 1]
    if choice == REMOVE:
        if not dependency.is_removable:
            raise Refusal(f"Only a skill can be removed. Choose a {dependency.noun} instead.")
        return REMOVE
    target = as_guid(choice)
    if target is None or target not in inventory[dependency.wanted.kind].available:
        raise Refusal(f"That is no {dependency.noun} that you may use.", field="targetId")
    return target


def _apply(wanted: list[tuple[Use, str]], definition: Json) -> bool:
    slots = slots_by_fingerprint(definition)
    changes: dict[Path, str] = {}
    for use, target in wanted:
        free = [slot for slot in slots.get(use.fingerprint, ()) if slot.path not in changes]
        ours = [slot for slot in free if slot.guid == use.bound_to]
        if not ours and use.bound_to != REMOVE:
            ours = [slot for slot in free if slot.guid == PLACEHOLDER]
        # The items of one list share a fingerprint, and placeholders all look the same.
        slot = min(ours, key=lambda slot: written(slot.path) != use.place.path, default=None)
        if slot and slot.guid != target:
            changes[slot.path] = target
    rebind(definition, changes.items())
    return bool(changes)


@transaction.atomic
def _remember(stored: ImportReport, targets: Mapping[int, str], changed: list[Workflow], who: str) -> None:
    # Read again under a lock, since someone else may be repairing another dependency.
    row = ImportReport.objects.select_for_update(no_key=True).filter(pk=stored.pk)
    if (content := row.values_list("content", flat=True).first()) is None:
        return
    record, reached = Record.from_text(content), {str(workflow.pk) for workflow in changed}
    for number, target in targets.items():
        dependency = record.dependencies[number - 1]
        for use in dependency.uses:
            if record.entries[use.entry].workflow_id in reached:
                use.bound_to = dependency.target = target
                dependency.state = State.REMOVED if target == REMOVE else State.CHOSEN
                dependency.reason = f"{dependency.state} {who}"
    stored.content = record.as_text()
    row.update(content=stored.content)
