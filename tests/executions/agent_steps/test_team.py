"""aiAgentTeam on the real engine, against a scripted model server."""

import json
import threading

from executions.models.agents import AgentEvent
from tests.support.agents import answers, delegates, entries, member, run_team, speaking, team_node, tool
from tests.support.api import stored_credential
from tests.support.definitions import chain, trigger
from tests.support.engine import run
from tests.support.file_steps import posix_only
from tests.support.machines import credential_for, register
from tests.support.model_server import HANG, calls, fails, says
from tests.support.windows import pretended_windows
from tests.support.wsman import WsManServer

pytestmark = posix_only

REVIEWER = member("judge", isReviewer=True)


def requests_of(model, member_id):
    return list(filter(speaking(member_id), model.requests))


def test_members_work_in_bounded_parallel_and_the_reviewer_approves(model):
    two_at_once, working, peaks = threading.Barrier(2), [], []

    def work(request):
        working.append(request)
        two_at_once.wait(60)
        peaks.append(len(working))
        two_at_once.wait(60)
        working.pop()
        return answers(f"Seen. {request.last}")

    model.when(speaking("boss"), delegates(*"wxyz"), delegates("judge"), "All is well.")
    model.when(speaking("judge"), answers("I agree."))
    model.when("", work, repeat=True)

    step = run_team(*map(member, "wxyz"), REVIEWER, maxParallelMembers=2)

    assert (step.output, step.params["outcome"], peaks) == ("All is well.", "completed", [2] * 4)
    assert [step.params[name] for name in ("modelCalls", "toolCalls", "delegations")] == [8, 5, 5]
    assert json.loads(requests_of(model, "boss")[1].last) == {
        "answers": [{"memberId": m, "status": "completed", "content": f"Seen. Over to {m}."} for m in "wxyz"],
        "open": ["The reviewer 'judge' has not approved."],
    }
    offered = model.requests[0].body["tools"][0]["function"]["parameters"]
    assert offered["properties"]["assignments"]["items"]["required"] == ["memberId", "task"]
    assert "Seen. Over to z." in requests_of(model, "judge")[0].last
    assert entries("delegation")[0] == "To 'w': Over to w."
    sequences = list(AgentEvent.objects.values_list("sequence", flat=True))
    assert sequences == list(range(1, len(sequences) + 1))


def test_later_work_voids_an_approval_and_plain_praise_is_none(model):
    model.when(speaking("boss"), delegates("judge", "vague"), delegates("x"), delegates("vague"), "Approved!")
    model.when(speaking("judge"), answers("Fine."))
    model.when(speaking("vague"), answers("Fine."), "Looks good to me.")
    model.when(speaking("x"), "One more finding.")

    step = run_team(member("x"), REVIEWER, member("vague", isReviewer=True))

    assert step.params["outcome"] == "partial"
    assert step.params["outcomeReason"] == (
        "The reviewer 'judge' has not approved. The reviewer 'vague' has not approved."
    )
    assert "Further work has voided the approval of 'judge'." in entries("notice")


def test_a_question_stays_open_until_the_member_who_remembers_it_is_done(model):
    model.when(speaking("boss"), delegates("x", "y"), delegates("x"), "Report.")
    model.when(speaking("x"), answers("Which disk?", "needs_input"), answers("It is full."))
    model.when(speaking("y"), answers("Which day?", "needs_input"))

    step = run_team(member("x"), member("y"))

    assert (step.params["outcome"], step.params["outcomeReason"]) == ("partial", "A question of 'y' is open.")
    assert "Which disk?" in requests_of(model, "x")[1].text


def test_bad_batches_are_refused_and_members_have_only_their_own_tools(model, logs):
    bad = [delegates("x", "x"), delegates("x", "judge"), delegates("boss"), delegates("x", "y")]
    model.when(speaking("boss"), *bad, delegates("x"), delegates("y"), "Report.")
    model.when(speaking("x"), calls("files_read", path=f"{logs}/app.log"), delegates("y"), "I could not.")

    step = run_team(member("x"), member("y", tool("files_read", logs)), REVIEWER, maxDelegations=1)

    reasons = ["only one assignment", "batch of their own", "not among your members", "room for 1 more"]
    reasons += ["'files_read' is not among", "'delegate' is not among", "room for 0 more"]
    assert [why in told for why, told in zip(reasons, entries("tool_refused"), strict=True)] == [True] * 7
    assert step.params["outcomeReason"].startswith("The budget of 1 delegations is used up.")
    assert not requests_of(model, "y")


def test_looping_members_share_the_budget_and_leave_the_last_call_for_the_report(model):
    model.when(speaking("boss"), delegates("x", "y"), "We ran out.")
    model.when("", calls("anything"), repeat=True)

    step = run_team(member("x"), member("y"), maxModelCalls=7)

    assert (step.output, step.params["outcome"], len(model.requests)) == ("We ran out.", "partial", 7)
    assert entries("answer") == ["failed: The budget of 7 model calls is used up."] * 2
    assert model.requests[-1].tools == []


def test_a_members_answer_that_was_cut_off_counts_as_failed(model):
    model.when(speaking("boss"), delegates("x"), "Done.")
    model.when(speaking("x"), says("No errors but", "length"))

    run_team(member("x"))

    assert entries("answer") == [
        "failed: The model's answer was cut off at the token limit. It began: No errors but"
    ]


def test_one_members_lasting_error_stops_the_others_and_fails_the_step(model):
    model.when(speaking("boss"), delegates("x", "y"))
    model.when(speaking("x"), HANG)
    model.when(speaking("y"), fails(401))

    step = run_team(member("x"), member("y"))

    assert (step.status, "401" in step.error) == ("Failed", True)


def test_each_member_works_on_its_own_machine_with_its_own_credential(model, logs, tmp_path):
    with pretended_windows(tmp_path) as windows, WsManServer() as other:
        windows.seed(services={"Spooler": {"status": "Stopped", "startType": "Manual"}})
        wrong = credential_for(other, "not the password", name="Wrong")
        machine = register(other, wrong, name="other")
        right = credential_for(other, name="Right")
        model.when(speaking("boss"), delegates("services", "files", "unlucky"), "Report.")
        model.when(
            speaking("services"), calls("powershell", command="Get-Service Spooler | fl Status"), "Ok."
        )
        model.when(speaking("files"), calls("files_read", path=f"{logs}/link.txt"), "Ok.")
        model.when(speaking("unlucky"), *[calls("files_list", path=str(logs))] * 2, "No.")

        step = run_team(
            member("services", tool("powershell"), targetMachineId="target"),
            member(
                "files", tool("files_read", logs), targetMachineId=str(machine.pk), credentialId=str(right.pk)
            ),
            member("unlucky", tool("files_list", logs), targetMachineId="other"),
        )

    assert (step.status, step.target) == ("Succeeded", "")
    assert requests_of(model, "services")[1].last == "Status : Stopped"
    assert "is a link" in requests_of(model, "files")[1].last
    assert "on hold" in requests_of(model, "unlucky")[2].last
    assert other.failed_logons == 1


def test_a_member_s_credential_goes_to_no_unknown_host_from_the_run_s_data(model):
    where = {"targetMachineId": "{{manual.host}}", "credentialId": str(stored_credential().pk)}

    refused = run(chain(trigger(host="127.0.0.9"), team_node(member("x", tool("bash"), **where))))["a"]

    assert "comes from the run's data" in refused.error
    assert not model.requests


def test_a_member_whose_machine_is_unusable_fails_the_step_before_any_model_call(model):
    nowhere = team_node(member("x", tool("bash"), targetMachineId="{{manual.host}}"))

    emptied = run(chain(trigger(host=""), nowhere))["a"]
    unknown = run_team(member("x", tool("bash"), targetMachineId="11111111-1111-1111-1111-111111111111"))

    assert emptied.error.startswith("config.members[1].targetMachineId: {{manual.host}} names nothing")
    assert unknown.error.startswith("Member 'x': There is no machine with the id")
    assert not model.requests
