"""The page of one workflow, and the page that asks before deleting it."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from executions.admin.display import RunRow, newest_of, without_payloads
from executions.models import Execution
from executions.verbs import delete_workflow
from nodepilot.core.admin.display import moment
from nodepilot.core.admin.pages import actor_of, refusal_as_message, render_page
from nodepilot.core.roles import require
from workflows.admin.outline import outline, unready_callees
from workflows.admin.problems import listed
from workflows.admin.state import state_badges, visible_workflow, workflow_url
from workflows.verbs.editing import check

_RECENT_RUNS = 5


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk)
    may_edit = actor.has_perm("workflows.change_workflow")
    latest = workflow.latest
    report = check(latest.definition)
    runs = without_payloads(newest_of(Execution.objects.visible_to(actor), workflow.pk))
    return render_page(
        request,
        "admin/workflows/workflow/page.html",
        workflow.name,
        workflow=workflow,
        badges=state_badges(workflow),
        has_draft=workflow.published_version_id != latest.pk,
        holds_lock=workflow.checked_out_by_id == actor.pk,
        locked_since=moment(workflow.checked_out_at),
        saved=moment(latest.created_at),
        is_blocked=bool(report.errors),
        # Problems quote the config, which is for editors only.
        errors=listed(report.errors) if may_edit else [],
        warnings=listed(report.warnings) if may_edit else [],
        callees=unready_callees(latest.graph, actor) if may_edit else [],
        steps=outline(latest.graph, with_config=may_edit),
        runs=[RunRow(run) for run in runs[:_RECENT_RUNS]],
    )


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk)
    require(actor, "workflows.delete_workflow", "delete workflows")
    if request.method != "POST":
        return render_page(
            request,
            "admin/workflows/workflow/delete.html",
            f"Delete {workflow.name}?",
            workflow=workflow,
            version_count=workflow.versions.count(),
            run_count=Execution.objects.filter(workflow=workflow).count(),
        )
    with refusal_as_message(request):
        delete_workflow(actor, workflow)
        messages.success(request, f"Deleted '{workflow.name}'.")
        return redirect("admin:workflows_workflow_changelist")
    return redirect(workflow_url(workflow))
