"""The verb that accepts findings: someone has read them, and the workflow may be published as it is."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from nodepilot.core.models import User
from workflows.definition.findings import findings_in
from workflows.definition.values import Json
from workflows.models.import_report import ImportReport
from workflows.portability.repairing import Repair, record_of, revise_each
from workflows.rights import Rights


def accept(actor: User | None, stored: ImportReport, finding_ids: Iterable[str]) -> Repair:
    """Each workflow gets one new version, which records who accepted what."""
    rights = Rights(actor)
    own = {entry.workflow_id for entry in record_of(rights, stored).entries if entry.workflow_id}
    keys: dict[str, set[str]] = defaultdict(set)
    for finding_id in finding_ids:
        workflow_id, _, key = finding_id.partition(".")
        keys[workflow_id].add(key)
    who = actor.username if actor else "the command line"
    changes = {workflow_id: partial(_mark, keys[workflow_id], who) for workflow_id in own & keys.keys()}
    return revise_each(rights, changes, "Accepted", "None of these findings is open.")


def _mark(keys: set[str], who: str, definition: Json) -> bool:
    chosen = [each for each in findings_in(definition) if each.key in keys and not each.accepted]
    for finding in chosen:
        finding.raw["accepted"] = who
    return bool(chosen)
