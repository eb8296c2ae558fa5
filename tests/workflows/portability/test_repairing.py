import pytest

from tests.support.api import Api, problem, stored_machine
from tests.support.definitions import chain, node
from tests.support.portability import declared, file_with, guid, ids_in, script_on, stored_skill, team
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow
from workflows.verbs.editing import Draft, roll_back, save
from workflows.verbs.locking import lock, unlock

MACHINES = [declared("machine", guid(n), f"old{n}", identity=f"old{n}:5985:http") for n in (1, 2)]
SKILLS = [declared("skill", guid(n), f"skill{n}", version="1", sha256="00") for n in (3, 4)]


@pytest.fixture
def api(make_user):
    return Api(make_user("Admin"))


def imported(api, **definitions):
    """The report's address, and the workflows."""
    body = api.post("/workflows/import", file_with(MACHINES + SKILLS, **definitions)).json()
    return f"/import-reports/{body['report']['id']}", *(
        Workflow.objects.get(name=name) for name in definitions
    )


def choose(api, report, number, target):
    return api.put(f"{report}/dependencies/{number}", {"targetId": str(target.pk)})


def states(api, report):
    return [each["state"] for each in api.get(report).json()["dependencies"]]


def test_one_choice_repairs_every_node_of_every_workflow_and_can_be_corrected(api):
    wrong, right = stored_machine("wrong"), stored_machine("right")
    both = chain(script_on(guid(1)), script_on(guid(2), "other"), team(targetMachineId=guid(1)))
    report, a, b = imported(api, A=both, B=chain(script_on(guid(1))))
    assert problem(api.post(f"/workflows/{b.pk}/enable"), 400)["code"] == "unresolved_workflow_dependency"

    choose(api, report, 1, wrong)
    body = choose(api, report, 1, right).json()

    assert body["repaired"] == [str(a.pk), str(b.pk)]
    assert (ids_in(a), ids_in(b)) == ([str(right.pk), PLACEHOLDER, str(right.pk)], [str(right.pk)])
    assert [each["state"] for each in body["report"]["workflows"]] == ["blocked", "ready"]
    assert states(api, report) == ["chosen", "missing"]
    assert api.post(f"/workflows/{b.pk}/enable").status_code == 204


def test_one_skill_is_removed_and_the_other_mapped(api):
    skill = stored_skill()
    report, workflow = imported(api, A=chain(team(skillIds=[guid(3), guid(4)])))

    api.delete(f"{report}/dependencies/1")
    assert (
        problem(api.post(f"/workflows/{workflow.pk}/enable"), 400)["code"] == "unresolved_workflow_dependency"
    )
    choose(api, report, 2, skill)

    assert (ids_in(workflow), states(api, report)) == ([str(skill.pk)], ["removed", "chosen"])
    assert api.post(f"/workflows/{workflow.pk}/enable").status_code == 204


def test_a_repair_follows_nodes_that_have_moved_and_leaves_those_that_were_edited(api):
    machine = stored_machine()
    steps = script_on(guid(1), "a"), script_on(guid(2), "b"), script_on(guid(1), "c"), script_on(guid(2), "d")
    report, workflow = imported(api, A=chain(*steps))
    edited = chain(node("new"), script_on("host", "c"), script_on("host", "b"), script_on(PLACEHOLDER, "a"))
    save(None, workflow, Draft("A", edited))

    choose(api, report, 1, machine)

    workflow.refresh_from_db()
    assert [each.target for each in workflow.latest.graph.nodes[2:]] == ["host", "host", str(machine.pk)]
    assert states(api, report) == ["chosen", "edited"]
    problem(choose(api, report, 2, machine), 409)


def test_a_locked_or_rolled_back_workflow_keeps_the_dependency_open(api, make_user):
    machine, colleague = stored_machine(), make_user("Operator")
    report, a, b = imported(api, A=chain(script_on(guid(1))), B=chain(script_on(guid(1))))
    lock(colleague, b)

    assert choose(api, report, 1, machine).json()["errors"][0].startswith("'B': operator has been editing")
    assert (ids_in(b), states(api, report)) == ([PLACEHOLDER], ["missing"])
    problem(choose(api, report, 1, machine), 423)
    unlock(colleague, b)
    roll_back(None, a, 1)
    choose(api, report, 1, machine)

    assert ids_in(a) == ids_in(b) == [str(machine.pk)]


def test_a_choice_that_does_not_fit_changes_nothing(api):
    report, workflow = imported(api, A=chain(script_on(guid(1))))

    assert "no machine" in problem(choose(api, report, 1, stored_skill()), 400)["detail"]
    assert "Only a skill" in problem(api.delete(f"{report}/dependencies/1"), 400)["detail"]
    problem(choose(api, report, 0, stored_machine()), 404)
    assert workflow.versions.count() == 1


def test_reports_are_listed_outlive_their_workflows_and_can_be_deleted(api):
    report, a, _ = imported(api, A=chain(script_on(guid(1))), B=chain())
    api.post("/workflows/import?dryRun=true", chain())
    api.delete(f"/workflows/{a.pk}")

    assert [each["workflowCount"] for each in api.get("/import-reports").json()["items"]] == [2]
    assert (api.get(report).json()["summary"]["hidden"], states(api, report)) == (1, [])
    assert api.delete(report).status_code == 204
    assert [each.name for each in Workflow.objects.all()] == ["B"]
