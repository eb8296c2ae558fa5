"""The lockout guard, with real NTLM logons."""

import socket
import uuid
from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.remote import guard
from executions.remote.connection_test import try_connection
from nodepilot.core.models import AuditEntry
from tests.support.definitions import chain, graph, trigger
from tests.support.engine import finish, publish, run, step_reaches
from tests.support.machines import credential_for, on_target, register
from tests.support.wsman import WsManServer
from workflows.models import Credential
from workflows.resources.credentials.verbs import release_credential, save_credential

pytestmark = pytest.mark.postgresql

THRICE = {"maxAttempts": 3, "initialDelayMs": 0}


def script(id="it", machine="target", **config):
    return on_target(id, "runScript", {"script": "'ran'", "retry": THRICE, **config}, machine)


def in_parallel(steps):
    return graph([trigger(), *steps], *(f"start>{step['id']}" for step in steps))


def test_a_wrong_password_50_parallel_steps_and_three_attempts_cost_one_failed_logon(transactional_db):
    hosts = [f"127.0.0.{number}" for number in range(1, 11)]
    with WsManServer(hosts=hosts) as server:
        wrong = credential_for(server, "wrong password")
        for host in hosts:
            register(server, wrong, name=host, hostname=host)
        workflow = publish(in_parallel([script(f"s{number}", hosts[number % 10]) for number in range(25)]))

        # Two drivers stand for two workers: they share nothing but the database.
        with driving(), driving():
            runs = [finish(execution) for execution in [verbs.start(None, workflow) for _ in range(2)]]

    steps = [step for finished in runs for step in finished.steps.values() if step.type == "runScript"]
    assert (server.failed_logons, len(steps)) == (1, 50)
    assert {(step.status, step.attempt_count) for step in steps} == {("Failed", 1)}
    assert all("on hold" in step.error for step in steps)
    assert AuditEntry.objects.filter(action="credential.hold").count() == 1


def test_a_hold_lasts_until_the_password_changes(server):
    credential = credential_for(server, "wrong password")
    register(server, credential)
    run(chain(script()))

    save_credential(None, credential, "wrong password")
    assert "has been on hold since" in run(chain(script()))["it"].error
    save_credential(None, credential, server.password)

    assert run(chain(script()))["it"].output == "ran"
    assert server.failed_logons == 1


def test_a_release_allows_one_more_try(server):
    credential = credential_for(server, "wrong password")
    register(server, credential)
    run(chain(script()))

    release_credential(None, credential)
    run(in_parallel([script(f"s{number}") for number in range(5)]))

    assert server.failed_logons == 2


def test_a_password_that_changes_on_the_machine_is_held_after_one_denial(server):
    register(server)
    run(chain(script()))
    server.password = "changed elsewhere"

    run(chain(script("a"), script("b"), script("c")))

    assert server.failed_logons == 1


def test_connection_tests_go_through_the_guard(server):
    machine = register(server, credential_for(server, "wrong password"))

    stages = [try_connection(None, machine).stage for _ in range(3)]

    assert (stages, server.failed_logons) == (["logon", "refused", "refused"], 1)


def test_access_denied_after_a_good_logon_is_permanent_but_no_reason_for_a_hold(server):
    credential = Credential(name="Visitor", domain=server.domain, username=server.denied_username)
    save_credential(None, credential, server.password)
    register(server, credential)

    step = run(chain(script()))["it"]

    assert (step.status, step.attempt_count, Credential.objects.get().held_at) == ("Failed", 1, None)


def test_an_unreachable_host_is_retried_and_no_reason_for_a_hold(server, closed_port):
    register(server, port=closed_port)

    step = run(chain(script()))["it"]

    assert (step.status, step.attempt_count, Credential.objects.get().held_at) == ("Failed", 3, None)


def test_a_host_that_accepts_connections_but_never_answers_holds_nobody_up(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        credential = credential_for(server)
        register(server, credential)
        register(server, credential, name="silent", port=silent.getsockname()[1])
        with driving():
            stuck = verbs.start(None, publish(chain(script(machine="silent"))))
            silent.settimeout(30)
            with silent.accept()[0]:
                assert Credential.objects.get().turn_ticket is None
                assert finish(verbs.start(None, publish(chain(script()))))["it"].output == "ran"
                verbs.cancel(None, stuck)
                assert finish(stuck).status == "Cancelled"


def test_the_turn_ends_with_the_logon_not_with_the_script(server, tmp_path):
    register(server)
    meet = (
        "New-Item '{0}/{1}' | Out-Null; while (-not (Test-Path '{0}/{2}')) {{ Start-Sleep -Milliseconds 20 }}"
    )
    steps = [
        script(mine, script=meet.format(tmp_path, mine, other), timeoutSeconds=50)
        for mine, other in ("ab", "ba")
    ]
    tmp_path.chmod(0o777)

    assert run(in_parallel(steps)).status == "Succeeded"


def test_the_turn_of_a_dead_worker_expires(server):
    credential = register(server).default_credential
    assert guard.ask(credential.pk, uuid.uuid4())

    with driving():
        execution = verbs.start(None, publish(chain(script())))
        step_reaches(execution, "it", reason__startswith="Waiting while another step tries")
        assert server.logons == 0
        Credential.objects.update(turn_expires_at=timezone.now() - timedelta(seconds=1))
        assert finish(execution).status == "Succeeded"


def test_a_denial_of_the_old_password_does_not_hold_the_new_one(server):
    credential = register(server).default_credential
    permit = guard.ask(credential.pk, uuid.uuid4())
    save_credential(None, credential, "a newer password")

    guard.denied(permit, "target")

    assert Credential.objects.get().held_at is None


@pytest.mark.parametrize("cause", ["TLS policy", "cannot be decrypted"])
def test_a_permanent_error_is_not_retried_and_nothing_is_sent(server, settings, cause):
    register(server)
    if cause == "TLS policy":
        settings.NODEPILOT_WINRM_REQUIRE_TLS = True
    else:
        settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    step = run(chain(script()))["it"]

    assert cause in step.error
    assert (step.attempt_count, server.logons, server.failed_logons) == (1, 0, 0)


def stored(account, password="one password"):
    credential = Credential(name=account, username=account)
    save_credential(None, credential, password)
    return credential


@pytest.mark.parametrize(
    ("tried", "other", "by_domain", "is_held"),
    [
        ("CORP\\svc", "SVC@corp.test", False, True),
        ("svc@corp.test", "corp.test\\svc", False, True),
        ("svc", "CORP\\svc", True, True),
        ("svc", "CORP\\svc", False, False),
        ("svc", "svc", False, False),
        (".\\svc", ".\\svc", False, False),
        ("CROP\\svc", "CORP\\svc", True, False),
        ("svc@corp.test", "svc@corp.example", True, False),
        ("CORP\\svc", "CORP\\svc2", True, False),
    ],
)
def test_a_denial_holds_the_same_account_in_another_spelling(db, tried, other, by_domain, is_held):
    tried, other, with_new_password = stored(tried), stored(other), stored(other, "another password")

    guard.denied(guard.ask(tried.pk, uuid.uuid4()), "target", by_domain=by_domain)

    held = set(Credential.objects.exclude(held_at=None))
    assert tried in held
    assert (other in held, with_new_password in held) == (is_held, False)


def test_the_spellings_of_an_account_share_one_turn(db):
    spellings = [stored("CORP\\svc"), stored("svc@corp.test")]

    for first, second in (spellings, spellings[::-1]):
        permit = guard.ask(first.pk, uuid.uuid4())
        assert guard.ask(second.pk, uuid.uuid4()) is None
        guard.give_up(permit)
