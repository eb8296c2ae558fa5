"""Retrying a run, and the preview of it."""

from typing import Literal

from django.db import transaction
from django.db.models import Q

from executions.engine.resuming import earlier_runs, name_and_graph
from executions.inputs import declared_by
from executions.masking.sealing import recover
from executions.models import Execution, Step
from executions.retrying.plan import Plan, make_plan
from executions.states import RunOutcome, Status
from executions.verbs import choose_version, protected_inputs, submit
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from workflows.definition.firing import why_nothing_starts
from workflows.definition.parameters import is_secret_input
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact
from workflows.resources.globals.values import current_redactor
from workflows.rights import Level, Rights
from workflows.uses import approve

Version = Literal["same", "latest", "draft"]
"""The earlier run's own, the published one, or the lock owner's draft."""

_MOST_NAMED = 5


@transaction.atomic
def retry(
    actor: User | None,
    earlier: Execution,
    *,
    from_failed: bool = False,
    version: Version | None = None,
    expected_plan: str | None = None,
    repeat_unknown: bool = False,
) -> Execution:
    """A new run with the same inputs. From the failed steps, it keeps what has succeeded.

    Without a version, it runs the earlier run's own from the failed steps, and the current one from the
    start. `expected_plan` is the digest of the preview that the caller saw.
    """
    if not from_failed:
        execution = _new_run(actor, earlier, version)
        _take_inputs(execution, earlier)
    else:
        execution, plan = _carry_on(actor, earlier, version or "same")
        if expected_plan is not None and expected_plan != plan.digest:
            raise Conflict(
                "Something has changed since the preview, so nothing was started. Look at it again.",
                "plan_changed",
            )
        if plan.obstacles:
            raise Conflict(" ".join(plan.obstacles[:_MOST_NAMED]), "cannot_carry_on")
        if plan.unknown and not repeat_unknown:
            names = ", ".join(f"'{step.name}'" for step in plan.unknown[:_MOST_NAMED])
            raise Conflict(
                f"The outcome of {names} is unknown. Check that it had no effect, and then confirm that it "
                "may run again (repeatUnknown).",
                "outcome_unknown",
            )
    submit(execution, "run.retry")
    return execution


@transaction.atomic
def preview(actor: User | None, earlier: Execution, version: Version) -> Plan:
    """What a retry from the failed steps would do. It takes the same rights, and changes nothing."""
    return _carry_on(actor, earlier, version)[1]


def was_a_draft(run: Execution) -> bool:
    mode = run.mode
    return mode == Execution.Mode.DRAFT or (mode == Execution.Mode.DEBUG and not run.version.published_at)


def _new_run(actor: User | None, earlier: Execution, version: Version | None) -> Execution:
    # The family's first run too, so that a run and its child are not both carried on at once.
    held = Execution.objects.select_for_update(no_key=True)
    list(held.filter(pk=earlier.family_key).values_list("pk"))
    earlier.refresh_from_db(from_queryset=held)
    workflow = earlier.workflow
    Rights(actor).require(Level.RUN, workflow, "run this workflow")
    if earlier.is_live:
        raise Refusal("The run has not ended yet.")
    if earlier.scope:
        raise Refusal("This is one item of a loop. Retry the run that holds the loop.")
    if earlier.mode == Execution.Mode.TEST:
        raise Refusal("This is the test of one step. Test it again in the designer.")
    execution = Execution(workflow=workflow, started_by=actor, triggered_by=f"retry:{earlier.pk}")
    execution.timeout_seconds, execution.trigger_node = earlier.timeout_seconds, earlier.trigger_node
    is_draft = version == "draft" or (version != "latest" and was_a_draft(earlier))
    choose_version(execution, draft=is_draft, debug=earlier.mode == Execution.Mode.DEBUG)
    if version == "same" and execution.version_id != earlier.version_id:
        if is_draft:
            raise Refusal("The draft has changed since this run. Carry on with the draft as it is now.")
        # It may have been replaced for a reason, and only an editor could bring it back otherwise.
        Rights(actor).require(Level.EDIT, workflow, "resume a version that is no longer published")
        execution.version = earlier.version
    return execution


def _carry_on(actor: User | None, earlier: Execution, version: Version) -> tuple[Execution, Plan]:
    execution = _new_run(actor, earlier, version)
    _require_last_word(earlier)
    execution.resumes, execution.family = earlier, earlier.family_key
    if earlier.approved_uses is not None and execution.approved_uses is None:
        # A draft or a debugger made the results that it keeps, so they must not steer a publisher's rights.
        Rights(actor).require(Level.EDIT, earlier.workflow, "carry on from a draft or debug run")
        execution.approved_uses = approve(actor, execution.version.graph, "carry on from this run")
    _take_inputs(execution, earlier)
    plan = make_plan(earlier, execution.version, Rights(actor))
    if execution.version_id != earlier.version_id:
        plan.obstacles += _obstacles_at_the_start(execution, earlier)
    return execution, plan


def _require_last_word(earlier: Execution) -> None:
    """No other run may have done, or be doing, what this one left undone."""
    if earlier.outcome == RunOutcome.OK:
        raise Refusal("No step of this run failed. Retry it from the start instead.")
    if earlier.status == Status.SKIPPED and earlier.resumes_id:
        raise Refusal(f"This retry was skipped. Retry run {earlier.resumes_id} instead.")
    runs = Execution.objects.exclude(status=Status.SKIPPED)
    if newer := runs.filter(resumes=earlier).first():
        message = f"Run {newer.pk} has carried on from this one already. Retry that run instead."
        raise Conflict(message, executionId=str(newer.pk))
    relatives = runs.live().filter(family=earlier.family_key, resumes__isnull=False, parent=None)
    if busy := relatives.exclude(workflow=earlier.workflow_id).first():
        raise Conflict(f"Run {busy.pk} is retrying a caller or a child of this one. Wait until it has ended.")
    line = [earlier.pk, *earlier_runs(earlier)]
    done = Step.objects.filter(execution__in=line, status=Status.SUCCEEDED).values("node_id")
    later = runs.filter(workflow=earlier.workflow_id, created_at__gte=earlier.created_at)
    for anew in later.filter(triggered_by=f"retry:{earlier.pk}", resumes=None):
        got_further = anew.steps.filter(Q(status=Status.SUCCEEDED) | Q(in_doubt=True)).exclude(
            node_id__in=done
        )
        if anew.is_live or got_further.exists() or runs.filter(Q(parent=anew) | Q(resumes=anew)).exists():
            raise Conflict(f"Run {anew.pk} has retried this one from the start. Retry that run instead.")


def _take_inputs(execution: Execution, earlier: Execution) -> None:
    secrets: set[str] = set()
    try:
        inputs = recover(earlier.inputs_json, earlier.sealed_inputs, secrets)
        if shared := earlier.shared_inputs:
            inputs |= recover(shared.inputs_json, shared.sealed_inputs, secrets)
    except Undecryptable as error:
        raise Refusal(
            f"The run's inputs cannot be read. {error}", "execution_inputs_not_replayable"
        ) from None
    if execution.resumes_id and execution.version_id == earlier.version_id:
        execution.inputs_json, execution.sealed_inputs = earlier.inputs_json, earlier.sealed_inputs
        execution.shared_inputs = shared
        return
    if execution.resumes_id:
        inputs |= _former_defaults(execution, earlier, inputs, secrets)
    if not earlier.trigger_node:
        # An input that has been renamed or removed since would be ignored without a word.
        meant = {each.name for each in declared_by(earlier.version_id).parameters}
        inputs = declared_by(execution.version_id).check(inputs, lambda name: name not in meant)
    redactor = current_redactor().including(secrets)
    execution.inputs_json, execution.sealed_inputs = protected_inputs(inputs, execution, redactor)


def _former_defaults(
    execution: Execution, earlier: Execution, inputs: dict[str, Json], secrets: set[str]
) -> dict[str, Json]:
    """What is kept was done with them, so the rest of the run must not see other values."""
    now = {each.name.casefold(): each.default for each in declared_by(execution.version_id).parameters}
    left_out = now.keys() - set(map(str.casefold, inputs))
    return {
        each.name: each.default
        for each in declared_by(earlier.version_id).parameters
        if each.name.casefold() in left_out and each.default not in (None, "")
        if compact(each.default) != compact(now[each.name.casefold()])
    }


def _lost_defaults(execution: Execution, earlier: Execution) -> list[str]:
    """An input that is gone may be among the new ones, and would then change its value halfway."""
    then, now = (
        {each.name.casefold(): each for each in declared_by(run.version_id).parameters}
        for run in (earlier, execution)
    )
    added = {compact(now[name].default) for name in now.keys() - then.keys()}
    return [
        f"The input '{shorten(each.name)}' is gone, and a new one with another default may have taken its "
        "place. Declare it again, or give the new one its default."
        for name, each in then.items()
        if name not in now and added and compact(each.default) not in added
    ]


def _obstacles_at_the_start(execution: Execution, earlier: Execution) -> list[str]:
    found = [why_nothing_starts(name_and_graph(execution.version_id)[1], execution.trigger_node)]
    now = {each.name.casefold(): each for each in declared_by(execution.version_id).parameters}
    for each in declared_by(earlier.version_id).parameters:
        if is_secret_input(each) and not is_secret_input(now.get(each.name.casefold(), each)):
            found.append(f"The input '{shorten(each.name)}' was a secret, and is none in this version.")
    found += _lost_defaults(execution, earlier)
    return [why for why in found if why]
