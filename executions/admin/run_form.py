"""The form that starts a run, made from the parameters that the version declares."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters

from executions.admin.display import run_url
from executions.verbs import start
from nodepilot.core.admin.fields import LinesField, ask_again
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.admin.stale import held, refuse_if_stale
from nodepilot.core.fields import storable
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.outline import unready_callees
from workflows.admin.state import workflow_url
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS
from workflows.definition.parameters import (
    InvalidInputs,
    Parameter,
    checked_inputs,
    declared_parameters,
    is_secret_input,
    trigger_text,
)
from workflows.definition.problems import shorten
from workflows.definition.values import indented, to_text
from workflows.models import Workflow, WorkflowVersion
from workflows.rights import Level


class RunForm(forms.Form):
    extra = LinesField(
        label="Extra parameters",
        required=False,
        code=True,
        strip=False,
        help_text="One NAME=VALUE on each line. Beside declared inputs, only those of triggers are taken.",
    )
    timeout = forms.IntegerField(
        label="Timeout in seconds",
        required=False,
        min_value=1,
        max_value=LONGEST_TIMEOUT_SECONDS,
        help_text="The run is cancelled if it takes longer. Empty for no timeout.",
    )

    def __init__(self, data: Any, parameters: Sequence[Parameter]) -> None:
        super().__init__(data)
        self._parameters = {f"input-{storable(each.name)}": each for each in parameters}
        self.fields.update({key: _field_for(each) for key, each in self._parameters.items()})

    def declared(self) -> list[forms.BoundField]:
        return [self[key] for key in self._parameters]

    def clean_extra(self) -> dict[str, str]:
        taken = {each.name.casefold() for each in self._parameters.values()}
        inputs = {}
        for number, line in enumerate(self.cleaned_data["extra"].split("\n"), start=1):
            if not line.strip():
                continue
            name, equals, value = line.partition("=")
            if not (equals and (name := name.strip())):
                raise forms.ValidationError(f"Line {number} is not NAME=VALUE.")
            if name.casefold() in taken:
                raise forms.ValidationError(f"Line {number} gives '{shorten(name)}' a second value.")
            taken.add(name.casefold())
            inputs[name] = value
        return inputs

    def clean(self) -> None:
        """The verb checks them too, but here each reason stands beside its field."""
        for key, each in self._parameters.items():
            if key in self.cleaned_data and not is_secret_input(each):
                try:
                    checked_inputs([each], {each.name: to_text(self.cleaned_data[key])}, is_text=True)
                except InvalidInputs as error:
                    self.add_error(key, f"This {error.reasons[each.name]}.")

    def inputs(self) -> dict[str, str]:
        entered = {
            each.name: to_text(self.cleaned_data[key])
            for key, each in self._parameters.items()
            # The form does not show a secret's default, so blank stands for it.
            if self.cleaned_data[key] or not _has_secret_default(each)
        }
        return {**entered, **self.cleaned_data["extra"]}

    def ask_for_secrets_again(self) -> None:
        for key, each in self._parameters.items():
            if is_secret_input(each):
                ask_again(self, key, "secret")


def _has_secret_default(parameter: Parameter) -> bool:
    return is_secret_input(parameter) and bool(parameter.default)


def _field_for(parameter: Parameter) -> forms.Field:
    kind, is_json = parameter.type, parameter.type == "json" and parameter.default is not None
    default = storable(indented(parameter.default) if is_json else to_text(parameter.default))
    options: dict[str, Any] = {
        "label": storable(parameter.name),
        "help_text": storable(parameter.description),
        "required": parameter.required,
        "initial": default,
    }
    if is_secret_input(parameter):
        hint = {"placeholder": "Blank for the default"} if default else {}
        widget = forms.PasswordInput({"autocomplete": "new-password", **hint})
        options.update(initial="", required=parameter.required and not default)
        return forms.CharField(**options, widget=widget, strip=False)
    if kind == "boolean":
        options.update(initial=parameter.default is True, required=False)
        return forms.BooleanField(**options)
    if parameter.choices:
        values = [*([] if default else [""]), *(storable(to_text(choice)) for choice in parameter.choices)]
        return forms.ChoiceField(**options, choices=[(value, value) for value in values])
    if kind == "number":
        # As text, so that the workflow gets the digits as they were typed.
        widget_for_digits = forms.TextInput({"inputmode": "decimal", "class": "short"})
        return forms.CharField(**options, widget=widget_for_digits)
    if kind == "json" or "\n" in default:
        return LinesField(**options, code=True, strip=False)
    return forms.CharField(**options, strip=False)


@sensitive_post_parameters()
def run(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.RUN, "run this workflow")
    with held(request, workflow):
        version = workflow.published_version
        # A submitted form goes on to the verb, whose refusal keeps what was typed.
        if version is None or not (workflow.is_enabled or request.method == "POST"):
            messages.warning(request, "This workflow cannot run until it is published and enabled.")
            return redirect(workflow_url(workflow))
        return _ask_and_start(request, workflow, version, draft=False)


@sensitive_post_parameters()
def run_draft(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.EDIT, "run this workflow's draft")
    if workflow.checked_out_by_id != actor_of(request).pk and request.method != "POST":
        messages.warning(request, "Only the person who holds the lock can run the draft.")
        return redirect(workflow_url(workflow))
    with held(request, workflow):
        return _ask_and_start(request, workflow, workflow.latest, draft=True)


def _ask_and_start(
    request: HttpRequest, workflow: Workflow, version: WorkflowVersion, *, draft: bool
) -> HttpResponse:
    rights = rights_of(request)
    form = RunForm(posted(request), declared_parameters(version.graph))
    refuse_if_stale(
        form,
        {f"It would now run version {version.number}.": version.pk},
        headline="Nothing was started, because the workflow was changed after you opened the form.",
        prefix="input-",
    )
    if form.is_valid():
        with refusal_as_form_error(form):
            timeout = form.cleaned_data["timeout"]
            execution = start(
                rights.user, workflow, form.inputs(), timeout_seconds=timeout, draft=draft, is_text=True
            )
            return redirect(run_url(execution.pk))
    form.ask_for_secrets_again()
    return render_page(
        request,
        "admin/workflows/workflow/run.html",
        f"Run the draft of {workflow.latest.name}" if draft else f"Run {workflow}",
        workflow=workflow,
        form=form,
        is_draft=draft,
        may_add=rights.may_add,
        heading=storable(trigger_text(version.graph, "title")),
        introduction=storable(trigger_text(version.graph, "description")),
        callees=unready_callees(version.graph, rights) if rights.level(workflow) >= Level.EDIT else [],
    )
