import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from tests.support.api import (
    problem,
    stored_credential,
    stored_machine,
    stored_run,
    stored_step,
    stored_workflow,
)
from tests.support.definitions import chain
from tests.support.machines import credential_for, on_target, register
from tests.support.wsman import WsManServer
from tests.support.wsman.certificates import Certificates
from workflows.verbs.editing import Draft, save
from workflows.verbs.grants import grant

WEB = {"name": "web", "hostname": "web.invalid"}
WHOLE = WEB | {"winRmPort": 5986, "useSsl": True}
COUNTS = ("usedByWorkflowCount", "recentStepCount", "recentFailedStepCount", "activeRunCount")


def test_a_new_machine_has_the_defaults(api):
    response = api.post("/machines", WEB)
    body = response.json()

    assert (response.status_code, response["Location"]) == (201, f"/api/machines/{body['id']}")
    assert body == WEB | dict.fromkeys(COUNTS, 0) | {
        "id": body["id"],
        "winRmPort": 5985,
        "useSsl": False,
        "defaultCredentialId": None,
        "tags": None,
        "authentication": "negotiate",
        "checkCertificate": True,
        "caCertificate": None,
        "lastConnectivityCheck": None,
        "isReachable": False,
    }
    assert api.get("/machines").json() == [body]


def test_a_put_keeps_our_own_fields_unless_it_names_them(api, tmp_path):
    ours = {
        "authentication": "kerberos",
        "checkCertificate": False,
        "caCertificate": Certificates(["web.invalid"], tmp_path).ca_pem,
    }
    theirs = {"tags": "prod", "defaultCredentialId": str(stored_credential().pk)}
    path = f"/machines/{api.post('/machines', WEB | ours | theirs).json()['id']}"

    assert api.put(path, WHOLE).status_code == 204
    assert api.get(path).json().items() >= (WHOLE | ours | dict.fromkeys(theirs)).items()
    assert api.put(path, api.get(path).json() | {"caCertificate": None}).status_code == 204
    assert api.get(path).json()["caCertificate"] is None


def test_a_put_must_say_how_to_connect(api):
    errors = problem(api.put(f"/machines/{stored_machine().pk}", WEB), 400)["errors"]

    assert errors.keys() == {"winRmPort", "useSsl"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("name", ""),
        ("hostname", "web.invalid:5985/wsman"),
        ("winRmPort", 65536),
        ("authentication", "basic"),
        ("caCertificate", "not PEM\0"),
        ("defaultCredentialId", str(uuid.UUID(int=2))),
    ],
)
def test_a_bad_value_is_named_by_its_key(api, key, value):
    assert problem(api.post("/machines", WEB | {key: value}), 400)["detail"].startswith(f"{key}: ")


def test_a_hidden_default_credential_can_stay_but_not_be_chosen(guest):
    guest.user.user_permissions.set(
        Permission.objects.filter(codename__in=["view_machine", "change_machine"])
    )
    machine = stored_machine(default_credential=stored_credential())
    path = f"/machines/{machine.pk}"
    body = guest.get(path).json()

    assert guest.put(path, body | {"tags": "prod"}).status_code == 204
    problem(guest.put(path, body | {"defaultCredentialId": str(stored_credential("Other").pk)}), 400)


def test_only_an_admin_deletes_a_machine(api, admin):
    path = f"/machines/{stored_machine().pk}"

    problem(api.delete(path), 403)
    assert admin.delete(path).status_code == 204
    problem(admin.get(path), 404)


def targeting(*targets):
    return chain(*(on_target(f"s{n}", "runScript", {"script": "1"}, each) for n, each in enumerate(targets)))


def test_the_counts_cover_what_the_caller_may_see(api, guest):
    machine, now = stored_machine(), timezone.now()
    mine = stored_workflow("Mine", targeting("WEB", "web.invalid"))
    only_published = stored_workflow("Only published", targeting(str(machine.pk)))
    save(None, only_published, Draft("Only published", chain()))
    stored_workflow("Only drafted", targeting("web.invalid"), published=False)
    stored_workflow("Elsewhere", targeting("other.invalid"))
    for workflow in (mine, only_published):
        live, ended = stored_run(workflow, "Running"), stored_run(workflow, "Failed")
        for run, status, days in ((live, "Running", 0), (live, "Running", 0), (ended, "Failed", 6)):
            stored_step(run, "s", status, machine_id=machine.pk, started_at=now - timedelta(days))
        stored_step(ended, "old", "Failed", machine_id=machine.pk, started_at=now - timedelta(8))
    grant(None, machine, guest.user, "use")
    grant(None, mine, guest.user, "view")

    for caller, expected in ((api, [3, 6, 2, 2]), (guest, [1, 3, 1, 1])):
        body = caller.get(f"/machines/{machine.pk}").json()
        assert [body[key] for key in COUNTS] == expected


def test_a_closed_port_is_an_answer_and_not_an_error(api, closed_port):
    machine = stored_machine(hostname="127.0.0.1", port=closed_port, default_credential=stored_credential())

    body = api.post(f"/machines/{machine.pk}/test").json()

    assert body.pop("error")
    assert body == {"success": False, "computerName": None, "stage": "port", "credentialUsed": "Service"}
    shown = api.get(f"/machines/{machine.pk}").json()
    assert (shown["isReachable"], bool(shown["lastConnectivityCheck"])) == (False, True)


@pytest.mark.django_db(transaction=True)
def test_a_test_logs_on_with_the_default_or_the_chosen_credential(api):
    with WsManServer() as server:
        path = f"/machines/{register(server).pk}"
        wrong = credential_for(server, "not the password", "Wrong")

        good = api.post(f"{path}/test", {"credentialId": None}).json()
        assert api.get(path).json()["isReachable"]
        bad = api.post(f"{path}/test", {"credentialId": str(wrong.pk)}).json()

    assert good.pop("computerName")
    assert good == {"success": True, "error": None, "stage": None, "credentialUsed": "Service account"}
    assert (bad["success"], bad["stage"], bad["credentialUsed"]) == (False, "logon", "Wrong")
    assert api.get(f"/credentials/{wrong.pk}").json()["heldAt"]


def test_a_test_cannot_borrow_a_hidden_credential(guest):
    with WsManServer() as server:
        machine = register(server)
        grant(None, machine, guest.user, "use")
        path = f"/machines/{machine.pk}/test"

        problem(guest.post(path, {"credentialId": str(machine.default_credential_id)}), 400)
        refused = problem(guest.post(path), 403)

    assert "Service account" not in refused["detail"]
    assert (server.logons, server.failed_logons) == (0, 0)
