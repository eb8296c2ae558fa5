"""Creating and copying workflows, saving new versions, and changing the settings that have no version."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from nodepilot.core import audit, changes
from nodepilot.core.errors import Conflict, Forbidden, NotFound, Refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.definition.leftovers import UNRESOLVED
from workflows.definition.problems import BrokenDefinition, Problem, summarize
from workflows.definition.reading import MIB, MOST_DEFINITION_BYTES, read_json, write_definition
from workflows.definition.structure import read_graph
from workflows.definition.validation import Report, validate
from workflows.definition.values import Json, parse
from workflows.dependencies.index import index_latest
from workflows.models import Folder, GlobalVariable, Workflow, WorkflowVersion
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.models.workflow import (
    MOST_CONCURRENT_EXECUTIONS,
    MOST_DESCRIPTION_CHARACTERS,
    MOST_NAME_CHARACTERS,
)
from workflows.portability.masking import Masker, known_secrets
from workflows.resources.globals.values import without_filled
from workflows.rights import Level, Rights
from workflows.verbs.locking import hold, hold_for_editing, locked_error

MOST_NOTE_CHARACTERS = 2000
IMPORTED = "Imported"
# API clients act on these, so no other problem may hide them.
_LEADING_CODES = (UNRESOLVED, "invalid_cron_expression", "weak_webhook_hmac_secret")
_COPY = " (Copy)"
# Pages show it inside a command to copy, so it must need no quoting and not look like an option.
_CLUSTER_NAME = re.compile(r"\w[\w.-]{0,49}", re.ASCII)


@dataclass(frozen=True)
class Draft:
    """A workflow's content. One can only be made if it may be saved."""

    name: str
    definition: Json
    description: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise Refusal("A workflow needs a name.")
        if len(self.name) > MOST_NAME_CHARACTERS:
            raise Refusal(f"The name is over the limit of {MOST_NAME_CHARACTERS} characters.")
        if len(self.description) > MOST_DESCRIPTION_CHARACTERS:
            raise Refusal(f"The description is over the limit of {MOST_DESCRIPTION_CHARACTERS:,} characters.")
        if len(self.note) > MOST_NOTE_CHARACTERS:
            raise Refusal(f"The note is over the limit of {MOST_NOTE_CHARACTERS:,} characters.")
        if broken := validate(self.definition).broken:
            raise refusal_for(broken, "The definition is invalid")


def parse_definition(text: str) -> Json:
    # Indentation does not count towards the limit, but a far larger text is not worth parsing.
    if len(text) > 4 * MOST_DEFINITION_BYTES:
        message = f"The definition is over the limit of {MOST_DEFINITION_BYTES // MIB} MiB."
        raise Refusal(message, "definition-too-large")
    try:
        return read_json(text)
    except BrokenDefinition as error:
        raise refusal_for([error.problem], "The definition is invalid") from None


def check(definition: Json) -> Report:
    """Validate against what this installation has."""
    names = list(GlobalVariable.objects.values_list("name", flat=True))
    return without_filled(validate(definition, global_names=names))


def refusal_for(problems: list[Problem], lead: str) -> Refusal:
    """The refusal has the code of its first problem."""
    rank = {code: position for position, code in enumerate(_LEADING_CODES)}
    problems = sorted(problems, key=lambda problem: rank.get(problem.code, len(rank)))
    listed = [
        {
            "code": each.code,
            "message": each.message,
            "node": each.node,
            "edge": each.edge,
            "field": each.field,
        }
        for each in problems[:100]
    ]
    return Refusal(f"{lead}: {summarize(problems)}", problems[0].code, problems=listed)


def require_may_add(actor: User | None, folder: Folder | None) -> uuid.UUID:
    """No folder means the root. Returns the folder's id."""
    rights = Rights(actor)
    if folder:
        rights.require(Level.EDIT, folder, "add workflows to this folder")
    elif rights.level_at(ROOT_FOLDER_ID) < Level.EDIT:
        raise Forbidden("You are not allowed to add workflows to the root folder.")
    return folder.pk if folder else ROOT_FOLDER_ID


@transaction.atomic
def create(
    actor: User | None,
    draft: Draft,
    *,
    locked: bool = True,
    folder: Folder | None = None,
    workflow_id: uuid.UUID | None = None,
) -> Workflow:
    """The new workflow is disabled."""
    folder_id = require_may_add(actor, folder)
    workflow = Workflow(id=workflow_id or uuid.uuid4(), folder_id=folder_id, created_by=actor)
    if locked and actor:
        workflow.checked_out_by, workflow.checked_out_at = actor, timezone.now()
    workflow.save(force_insert=True)
    _add_version(actor, workflow, draft, 1)
    audit.record(actor, "workflow.create", workflow, _for_the_log(draft.note))
    return workflow


@transaction.atomic
def save(actor: User | None, workflow: Workflow, draft: Draft, *, based_on: int | None = None) -> None:
    """Store the draft as a new version. The published version keeps running."""
    hold_for_editing(actor, workflow)
    require_latest(workflow, based_on)
    earlier = workflow.latest
    _add_version(actor, workflow, draft, earlier.number + 1)
    audit.record(actor, "workflow.save", workflow, describe_version(earlier, workflow.latest))


def _for_the_log(note: str) -> str:
    """Masked as in the history. Every imported workflow has the same note, which needs no look."""
    return note if note in ("", IMPORTED) else Masker(known_secrets(), note).text(note)


def describe_version(earlier: WorkflowVersion, version: WorkflowVersion) -> str:
    """For the audit log. The rest of what changed is in the history, which masks it."""
    renamed = changes.describe({"name": earlier.name}, {"name": version.name})
    return f"version {earlier.number} → {version.number}" + (renamed and f"; {renamed}")


@transaction.atomic
def revise(actor: User | None, workflow: Workflow, change: Callable[[Json], bool], note: str) -> bool:
    """Save what `change` does to the latest definition, if it says that it did something.

    It is over in one transaction, so it takes no lock. Only someone else's lock stands in its way.
    """
    hold(actor, workflow, Level.EDIT, "edit this workflow")
    latest = workflow.latest
    definition = parse(latest.definition_json)
    if not change(definition):
        return False
    if workflow.checked_out_by_id not in (None, actor and actor.pk):
        raise locked_error(workflow)
    _add_version(actor, workflow, Draft(latest.name, definition, latest.description, note), latest.number + 1)
    audit.record(actor, "workflow.save", workflow, f"version {workflow.latest.number}: {note}")
    return True


@transaction.atomic
def roll_back(
    actor: User | None, workflow: Workflow, number: int, reason: str = "", *, based_on: int | None = None
) -> None:
    """Save an earlier version again as the latest. Like any save, it runs only once it is published."""
    hold_for_editing(actor, workflow)
    version = workflow.versions.filter(number=number).first()
    if version is None:
        raise NotFound(f"There is no version {number}.")
    if version == workflow.latest:
        raise Refusal(f"Version {number} is the latest one already.")
    note = f"Rolled back to version {number}" + (f": {reason}" if reason else "")
    save(
        actor, workflow, Draft(version.name, version.definition, version.description, note), based_on=based_on
    )
    audit.record(actor, "workflow.rollback", workflow, _for_the_log(note))


@transaction.atomic
def duplicate(actor: User | None, workflow: Workflow) -> Workflow:
    """A disabled copy of the latest version, in the same folder and without its grants."""
    rights = Rights(actor)
    rights.require(Level.EDIT, workflow, "copy this workflow")
    if rights.level_at(workflow.folder_id) < Level.EDIT:
        raise Forbidden("You are not allowed to add workflows to this workflow's folder.")
    latest = workflow.latest
    name = latest.name[: MOST_NAME_CHARACTERS - len(_COPY)] + _COPY
    draft = Draft(name, latest.definition, latest.description, f"Copied from {latest}")
    copy = create(actor, draft, locked=False, folder=workflow.folder)
    if workflow.max_concurrent_executions:
        limit_concurrency(actor, copy, workflow.max_concurrent_executions, workflow.on_limit)
    return copy


def require_latest(workflow: Workflow, based_on: int | None) -> None:
    current = workflow.latest.number
    if based_on not in (None, current):
        raise Conflict(
            f"This change is based on version {based_on}, but the latest is version {current}.",
            "workflow_version_conflict",
            currentVersion=current,
        )


@transaction.atomic
def limit_concurrency(
    actor: User | None,
    workflow: Workflow,
    limit: Json,
    on_limit: str | None = None,
    *,
    expected: tuple[Json, Json] | None = None,
) -> None:
    """None lifts the limit. It needs no lock and makes no version."""
    hold(actor, workflow, Level.EDIT, "edit this workflow")
    require_valid_limit(limit, on_limit)
    earlier = _limit_in_words(workflow)
    if expected and expected != (workflow.max_concurrent_executions, workflow.on_limit):
        raise Conflict(
            f"The limit was not saved, because somebody has changed it meanwhile. It is now: {earlier}."
        )
    workflow.max_concurrent_executions = limit
    workflow.on_limit = on_limit or workflow.on_limit
    workflow.save()
    audit.record(actor, "workflow.limit", workflow, f"{earlier} → {_limit_in_words(workflow)}")


def _limit_in_words(workflow: Workflow) -> str:
    limit = workflow.max_concurrent_executions
    return f"{limit}, then {workflow.on_limit}" if limit else "none"


def require_valid_limit(limit: Json, on_limit: Json) -> None:
    if limit is not None and (type(limit) is not int or not 1 <= limit <= MOST_CONCURRENT_EXECUTIONS):
        message = f"maxConcurrentExecutions must be a whole number from 1 to {MOST_CONCURRENT_EXECUTIONS}."
        raise Refusal(message, "invalid_concurrency_limit")
    if on_limit is not None and on_limit not in Workflow.OnLimit.values:
        raise Refusal("onLimit must be 'queue' or 'skip'.", "invalid_concurrency_limit")


@transaction.atomic
def assign_cluster(actor: User | None, workflow: Workflow, name: str) -> None:
    """It needs no lock and makes no version. Triggers move at once; runs that have started stay."""
    hold(actor, workflow, Level.MANAGE, "choose this workflow's cluster")
    if not _CLUSTER_NAME.fullmatch(name := name.strip()):
        raise Refusal(
            "cluster: a name has 1 to 50 letters, digits, '_', '.' and '-', and starts with neither of "
            "the last two. The usual one is 'default'.",
            "invalid_cluster",
            field="cluster",
        )
    if name != workflow.cluster:
        earlier, workflow.cluster = workflow.cluster, name
        workflow.save()
        audit.record(actor, "workflow.cluster", workflow, f"from {earlier} to {name}")


def _add_version(actor: User | None, workflow: Workflow, draft: Draft, number: int) -> None:
    graph = read_graph(draft.definition)
    nodes = graph.nodes
    triggers = [node for node in nodes if node.is_trigger and not node.disabled]
    name, description = storable(draft.name.strip()), storable(draft.description)
    if workflow.published_version_id is None:
        workflow.name, workflow.description = name, description
    workflow.latest_version = WorkflowVersion.objects.create(
        workflow=workflow,
        number=number,
        name=name,
        description=description,
        definition_json=write_definition(draft.definition),
        note=draft.note,
        activity_count=sum(not node.is_trigger for node in nodes),
        trigger_types=sorted({storable(node.type) for node in triggers}),
        has_parameters=any(
            node.type == "manualTrigger" and node.config.get("parameters") for node in triggers
        ),
        created_by=actor,
    )
    workflow.updated_at, workflow.updated_by = timezone.now(), actor
    workflow.save()
    index_latest(workflow, graph)
