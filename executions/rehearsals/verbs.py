"""Rehearsing a stored workflow, and keeping its scenarios. All of it shows configs, so it is for editors."""

from django.db import transaction

from executions.rehearsals.rehearsing import rehearse
from executions.rehearsals.report import Report
from executions.rehearsals.scenario import Scenario, read_scenarios
from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from workflows.definition.problems import shorten
from workflows.definition.values import indented
from workflows.models import Workflow
from workflows.models.scenario import SavedScenario
from workflows.rights import Level, Rights
from workflows.verbs.locking import hold

MOST_SCENARIOS = 100
SECONDS_IN_A_REQUEST = 30


def saved_scenarios(workflow: Workflow) -> list[Scenario]:
    return [each for saved in workflow.scenarios.all() for each in read_scenarios(saved.text)]


def rehearse_latest(
    actor: User | None, workflow: Workflow, scenarios: list[Scenario] | None = None
) -> Report:
    """The automatic scenarios and the saved ones, or only those given."""
    Rights(actor).require(Level.EDIT, workflow, "rehearse this workflow")
    return rehearse(
        workflow.latest.name,
        workflow.latest.graph,
        saved_scenarios(workflow) if scenarios is None else scenarios,
        automatic=scenarios is None,
        seconds=SECONDS_IN_A_REQUEST,
    )


@transaction.atomic
def save_scenario(actor: User | None, saved: SavedScenario, text: str) -> None:
    workflow = saved.workflow
    hold(actor, workflow, Level.EDIT, "keep scenarios for this workflow")
    scenarios = read_scenarios(text)
    if len(scenarios) != 1:
        raise Refusal("Enter one scenario at a time.")
    scenario, others = scenarios[0], workflow.scenarios.exclude(pk=saved.pk)
    if unknown := scenario.unknown_steps(workflow.latest.graph):
        raise Refusal(f"The workflow has no step '{shorten(unknown[0])}'. Name one in a loop as loop/step.")
    if others.filter(name=scenario.name).exists():
        raise Conflict(f"There is a scenario '{shorten(scenario.name)}' already.")
    if others.count() >= MOST_SCENARIOS:
        raise Refusal(f"A workflow can have at most {MOST_SCENARIOS} scenarios.")
    saved.name, saved.text = scenario.name, text.encode(errors="backslashreplace").decode()
    saved.save()
    audit.record(actor, "scenario.save", workflow, saved.name)


@transaction.atomic
def add_scenarios(actor: User | None, workflow: Workflow, text: str) -> list[str]:
    """One scenario, or all those of a downloaded file. Returns their names."""
    scenarios = read_scenarios(text)
    if not scenarios:
        raise Refusal("There is no scenario in it.")
    for each in scenarios:
        own_text = text if len(scenarios) == 1 else indented(each.as_json())
        save_scenario(actor, SavedScenario(workflow=workflow), own_text)
    return [each.name for each in scenarios]


@transaction.atomic
def delete_scenario(actor: User | None, saved: SavedScenario) -> None:
    hold(actor, saved.workflow, Level.EDIT, "delete this workflow's scenarios")
    audit.record(actor, "scenario.delete", saved.workflow, saved.name)
    saved.delete()


def scenario_file(workflow: Workflow) -> str:
    """What `nodepilot rehearse --scenarios` reads."""
    return indented({"scenarios": [each.as_json() for each in saved_scenarios(workflow)]}) + "\n"
