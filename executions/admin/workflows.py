"""What runs and workers add to the workflows' section of the admin."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern
from django.utils.html import format_html

from executions import verbs
from executions.admin import run_form
from executions.admin.display import RunRow, run_url, status_badge, without_payloads
from executions.cluster.health import live_clusters, missing_worker_warning
from executions.models import Execution
from nodepilot.core.admin.display import NOTHING, moment
from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from workflows.admin.access import PageRights, visible_workflow
from workflows.admin.state import workflow_url
from workflows.admin.switching import button
from workflows.admin.workflow_list import WorkflowAdmin
from workflows.dependencies.admin import is_confirmed, used_by_section
from workflows.models import Workflow
from workflows.rights import Level
from workflows.verbs.editing import assign_cluster

_RECENT_RUNS = 5


@admin.register(Workflow)
class WorkflowWithRunsAdmin(WorkflowAdmin):
    run_columns = ("last_run",)

    def pages(self) -> list[URLPattern]:
        return [
            *super().pages(),
            self.route("<uuid:pk>/run/", run_form.run, "run"),
            self.route("<uuid:pk>/run-draft/", run_form.run_draft, "run_draft"),
            self.route("<uuid:pk>/cancel-all/", cancel_all, "cancel_all"),
            self.route("<uuid:pk>/cluster/", choose_cluster, "cluster"),
            self.route("<uuid:pk>/delete/", delete, "delete"),
        ]

    def page_context(self, workflow: Workflow) -> dict[str, Any]:
        runs = without_payloads(Execution.objects.newest_of(workflow.pk))
        return {
            "runs": [RunRow(run) for run in runs[:_RECENT_RUNS]],
            "live_count": Execution.objects.live().filter(workflow=workflow).count(),
            "missing_worker": workflow.is_enabled and missing_worker_warning(workflow.cluster),
        }

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        runs = Execution.objects.newest_of(OuterRef("pk"))
        last_run = {
            f"last_run_{field}": Subquery(runs.values(field)[:1])
            for field in ("id", "status", "outcome", "created_at")
        }
        return super().get_queryset(request).annotate(**last_run)

    @admin.display(ordering=F("last_run_created_at").desc(nulls_last=True))
    def last_run(self, workflow: Any) -> str:
        if workflow.last_run_id is None:
            return NOTHING
        return format_html(
            '<a href="{}">{}<span class="aside">{}</span></a>',
            run_url(workflow.last_run_id),
            status_badge(workflow.last_run_status, workflow.last_run_outcome),
            moment(workflow.last_run_created_at),
        )


@button(Level.RUN, "cancel this workflow's runs")
def cancel_all(request: HttpRequest, workflow: Workflow) -> str:
    count = verbs.cancel_all(actor_of(request), workflow)
    return f"Cancelled {count} run{pluralize(count)}." if count else "All its runs had ended already."


class _ClusterForm(forms.Form):
    cluster = forms.CharField(
        widget=forms.TextInput({"list": "live-clusters", "autocomplete": "off", "autofocus": True})
    )


def choose_cluster(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.MANAGE, "choose this workflow's cluster")
    with held(request, workflow):
        form = _ClusterForm(posted(request), initial={"cluster": workflow.cluster})
        refuse_if_stale(form)
        if form.is_valid():
            with refusal_as_form_error(form):
                assign_cluster(actor_of(request), workflow, form.cleaned_data["cluster"])
                if warning := missing_worker_warning(workflow.cluster):
                    messages.warning(request, f"Saved. {warning}")
                else:
                    messages.success(request, f"New runs go to the cluster '{workflow.cluster}'.")
                return redirect(workflow_url(workflow))
    return render_page(
        request,
        "admin/workflows/workflow/cluster.html",
        f"Cluster of {workflow}",
        back=way_back(workflow, "Cluster"),
        form=form,
        alive=sorted(set(live_clusters().values_list("name", flat=True))),
    )


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk, Level.MANAGE, "delete this workflow")
    if request.method != "POST":
        return render_page(
            request,
            "admin/workflows/workflow/delete.html",
            f"Delete '{workflow.name}'?",
            noun="workflow",
            back=way_back(workflow, "Delete"),
            obstacle=verbs.obstacle_to_deleting(actor, workflow),
            used_by=used_by_section(request, workflow, deleting=True),
            version_count=workflow.versions.count(),
            run_count=Execution.objects.filter(workflow=workflow).count(),
        )
    with refusal_as_message(request):
        verbs.delete_workflow(actor, workflow, force=is_confirmed(request))
        messages.success(request, f"Deleted '{workflow.name}'.")
        # The user's only grant may have gone with it.
        sees_others = PageRights(actor).holds_anywhere(Level.VIEW)
        return redirect("admin:workflows_workflow_changelist" if sees_others else "admin:index")
    return redirect(workflow_url(workflow))
