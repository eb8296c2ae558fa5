"""Script steps on a target, from the definition to the WS-Man server."""

import socket
from uuid import uuid4

import pytest
from django.db import transaction

from executions import verbs
from executions.cluster.inline import driving
from executions.engine.storage import lifecycle
from executions.engine.storage.claiming import Work
from executions.engine.storage.lease import Identity
from executions.models import DriverLease, Execution, HostSlot, Step
from executions.remote import slots
from executions.remote.connection_test import try_connection
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, run, step_reaches, wait_until
from tests.support.machines import credential_for, on_target, register
from tests.support.scripted import Clock
from tests.support.wsman import WsManServer, soap
from workflows.models import Machine

TEXT = "Grüße é 時 😀"
THRICE = {"maxAttempts": 3, "initialDelayMs": 0}


def script(text="'ran'", id="it", machine="target", **config):
    return on_target(id, "runScript", {"script": text, **config}, machine)


def test_a_200_kb_script_5_mb_of_output_and_unicode_survive_the_round_trip(server):
    register(server)
    large = f"# {'é' * 100_000}\n$kept = '{TEXT}'\n1..5 | ForEach-Object {{ '{TEXT}' * 55000 }}"
    result = node("result", "returnData", {"data": {"output": "{{it.output}}", "kept": "{{it.param.kept}}"}})

    finished = run(chain(script(large), result))

    assert finished.returned == {"output": "\n".join([TEXT * 55_000] * 5), "kept": TEXT}
    assert len(large.encode()) > 200_000
    assert len(finished.returned["output"].encode()) > 5_000_000


@pytest.mark.parametrize("way", ["id", "TARGET", "127.0.0.1"])
def test_a_machine_is_found_by_id_name_or_host_name_and_shown_by_name(server, way):
    machine = register(server)

    step = run(chain(script(machine="{{manual.host}}")), {"host": str(machine.pk) if way == "id" else way})[
        "it"
    ]

    assert (step.output, step.target, step.machine_id, server.commands_run) == (
        "ran",
        "target",
        machine.pk,
        1,
    )


@pytest.mark.parametrize(
    ("host", "credential", "message"),
    [
        ("", "", "expanded to nothing"),
        ("127.0.0.1:1/wsman?", "right", "neither a machine nor a host name"),
        ("user@127.0.0.1", "right", "neither a machine nor a host name"),
        ("00000000-0000-0000-0000-000000000000", "right", "no machine with the id"),
        ("twin", "right", "Several machines"),
        ("target", "", "credential expanded to nothing"),
        ("target", "nonsense", "no credential with the id"),
        ("127.0.0.9", "right", "comes from the run's data"),
        ("127.0.0.9", "tied", "tied to other machines"),
        ("target", "tied", "tied to other machines"),
    ],
)
def test_a_target_that_must_not_be_tried_fails_at_once(server, host, credential, message):
    right, tied = credential_for(server), credential_for(server, is_restricted=True)
    for name in ("target", "twin", "twin"):
        twin = register(server, right, name)
    tied.machines.add(twin)
    step = on_target(
        "it", "runScript", {"script": "1", "retry": THRICE}, "{{manual.host}}", credentialId="{{manual.as}}"
    )
    given = {"right": str(right.pk), "tied": str(tied.pk)}.get(credential, credential)

    failed = run(chain(step), {"host": host, "as": given})["it"]

    assert message in failed.error
    assert (failed.attempt_count, server.logons) == (1, 0)


def test_a_tied_credential_works_on_its_machine(server):
    tied = credential_for(server, is_restricted=True)
    tied.machines.add(register(server, tied))

    assert run(chain(script())).status == "Succeeded"


def test_a_password_is_masked_wherever_it_surfaces(server, caplog):
    register(server)
    server.environment["LEAK"] = server.password

    finished = run(
        chain(script("$env:LEAK; throw $env:LEAK"), node("tell", "log", {"message": "{{it.output}}"}))
    )

    assert finished["it"].output == finished["tell"].output == "***"
    assert "battery" not in repr([*Step.objects.values(), *Execution.objects.values()]) + caplog.text


def test_steps_beyond_the_cap_wait_for_a_session_across_drivers(server, settings):
    settings.NODEPILOT_WINRM_PER_HOST = 2
    register(server)
    steps = [script(id=f"s{number}") for number in range(3)]
    workflow = publish(graph([trigger(), *steps], *(f"start>{step['id']}" for step in steps)))

    with driving(), driving():
        runs = [finish(execution) for execution in [verbs.start(None, workflow) for _ in range(2)]]

    assert ({finished.status for finished in runs}, server.most_open_shells) == ({"Succeeded"}, 2)
    assert not HostSlot.objects.exists()


def test_a_slot_that_another_worker_holds_is_waited_for_and_freed_with_its_lease(server, settings):
    settings.NODEPILOT_WINRM_PER_HOST = 1
    register(server)
    other = Identity(Work("elsewhere"))
    other.take_lease()
    HostSlot.objects.create(pk=other.lease_id, host="127.0.0.1", number=0, lease_id=other.lease_id)

    with driving():
        execution = verbs.start(None, publish(chain(script())))
        step_reaches(execution, "it", reason="Waiting for one of the 1 sessions on 127.0.0.1.")
        with transaction.atomic():
            lifecycle.reap(DriverLease.objects.filter(pk=other.lease_id))
        assert finish(execution).status == "Succeeded"


def test_the_last_sessions_are_kept_for_other_workflows_over_all_workers(server, settings):
    settings.NODEPILOT_WINRM_PER_HOST = 5
    register(server)
    hog, newcomer = (publish(chain(script()), name) for name in ("Hog", "Newcomer"))
    other = Identity(Work("elsewhere"))
    other.take_lease()
    for number in range(4):
        HostSlot.objects.create(
            pk=uuid4(), host="127.0.0.1", number=number, lease_id=other.lease_id, workflow_id=hog.pk
        )

    with driving():
        waiting = verbs.start(None, hog)
        step_reaches(waiting, "it", reason="Waiting for one of the 5 sessions on 127.0.0.1.")

        assert finish(verbs.start(None, newcomer)).status == "Succeeded"
        verbs.cancel(None, waiting)
        assert finish(waiting).status == "Cancelled"


@pytest.mark.postgresql
def test_a_newcomer_gets_the_next_session_before_the_worker_that_freed_it(db):
    lease = Identity(Work("elsewhere"))
    lease.take_lease()

    def ticket(workflow):
        return HostSlot(pk=uuid4(), host="web", lease_id=lease.lease_id, workflow_id=workflow)

    hog, busy = uuid4(), uuid4()
    held, newcomer = [ticket(each) for each in (hog, hog, hog, hog, busy)], ticket(uuid4())
    assert [slots._take(each, 5) for each in (*held, newcomer, newcomer)] == [True] * 5 + [False] * 2

    held[-1].delete()

    assert [slots._take(each, 5) for each in (ticket(hog), ticket(busy), newcomer)] == [False, False, True]
    assert sorted(HostSlot.objects.values_list("number", flat=True)) == [0, 1, 2, 3, 4]


def test_a_cancelled_step_leaves_the_line_for_a_session(server, settings):
    settings.NODEPILOT_WINRM_PER_HOST = 1
    register(server)
    other = Identity(Work("elsewhere"))
    other.take_lease()
    held = HostSlot.objects.create(pk=uuid4(), host="127.0.0.1", number=0, lease_id=other.lease_id)

    with driving():
        waiting = verbs.start(None, publish(chain(script())))
        step_reaches(waiting, "it", reason="Waiting for one of the 1 sessions on 127.0.0.1.")
        assert HostSlot.objects.count() == 2
        verbs.cancel(None, waiting)
        finish(waiting)

        assert list(HostSlot.objects.all()) == [held]


def test_a_host_at_its_quota_is_waited_for_without_using_up_an_attempt(server):
    register(server)
    server.fail("Create", soap.TOO_MANY_SHELLS)

    step = run(chain(script()))["it"]

    assert (step.output, step.attempt_count) == ("ran", 1)


@pytest.mark.parametrize("way", ["cancel", "timeout"])
def test_a_stopped_step_leaves_no_shell_and_no_process(server, way):
    register(server)
    sleeper = script("Start-Process sleep 600; Start-Sleep 600", timeoutSeconds=600)
    execution, clock = verbs.start(None, publish(chain(sleeper))), Clock()

    with driving(clock=clock):
        wait_until(lambda: "sleep" in server.live_process_names(), pause=0.1)
        verbs.cancel(None, execution) if way == "cancel" else clock.skip(600)
        step = finish(execution)["it"]

    assert (step.status, step.error) == (
        ("Cancelled", "") if way == "cancel" else ("Failed", "Timed out after 600 seconds.")
    )
    assert (server.open_shells, server.live_processes()) == (0, [])


def test_a_connection_lost_after_sending_is_an_unknown_outcome_and_not_a_second_run(server):
    register(server)
    server.drop("Receive", performed=True)

    step = run(chain(script("Start-Sleep 1", retry=THRICE)))["it"]

    assert "outcome is unknown" in step.error
    assert (step.attempt_count, step.in_doubt, server.commands_run, server.open_shells) == (1, True, 1, 0)


def test_a_connection_lost_before_sending_is_retried(server):
    register(server)
    server.drop("Command")

    step = run(chain(script(retry=THRICE)))["it"]

    assert (step.output, step.attempt_count, server.commands_run) == ("ran", 2, 1)


def test_a_connection_test_tells_its_failures_apart(transactional_db, monkeypatch, settings, closed_port):
    settings.NODEPILOT_WINRM_REQUIRE_TLS = True
    with WsManServer(tls=True) as server:
        trusted = {"use_tls": True, "ca_certificate": server.ca_pem}
        machines = {
            "": register(server, **trusted),
            "port": register(server, port=closed_port, **trusted),
            "tls": register(server, use_tls=True),
            "logon": register(server, credential_for(server, "wrong password"), **trusted),
            "refused": register(server, use_tls=True, check_certificate=False),
        }
        results = {stage: try_connection(None, machine) for stage, machine in machines.items()}

        def no_such_name(*arguments, **options):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

        monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
        results["dns"] = try_connection(None, register(server, hostname="localhost", **trusted))

    assert [result.stage for result in results.values()] == list(results)
    assert results[""].computer_name
    assert [machine for machine in Machine.objects.all() if machine.is_reachable] == [machines[""]]
