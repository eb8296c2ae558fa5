"""The page that assigns a workflow to a django-q2 cluster."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from executions.cluster.health import live_clusters, missing_worker_warning
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from workflows.admin import extra_pages
from workflows.admin.access import visible_workflow
from workflows.admin.state import workflow_url
from workflows.rights import Level
from workflows.verbs.clusters import assign_cluster


class _ClusterForm(forms.Form):
    cluster = forms.CharField(
        widget=forms.TextInput({"list": "live-clusters", "autocomplete": "off", "autofocus": True})
    )


@extra_pages.register("<uuid:pk>/cluster/", "cluster")
def choose(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.MANAGE, "choose this workflow's cluster")
    form = _ClusterForm(posted(request), initial={"cluster": workflow.cluster})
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
        workflow=workflow,
        form=form,
        alive=sorted(set(live_clusters().values_list("name", flat=True))),
    )
