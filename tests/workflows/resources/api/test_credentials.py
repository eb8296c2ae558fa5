import uuid

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from nodepilot.core.crypto import unseal
from tests.support.api import Api, problem, stored_credential, stored_machine
from workflows.models import Credential
from workflows.verbs.grants import grant

PASSWORD = " Grüße: 'p4ss' "
ACCOUNT = {"name": "Backup", "username": "svc"}


def stored_password():
    return unseal(Credential.objects.get().sealed_password)


def test_a_password_is_stored_as_sent_and_never_returned(api):
    more = {"password": PASSWORD, "domain": "LAB", "expiresAt": "2031-01-01T01:00:00+01:00"}
    response = api.post("/credentials", ACCOUNT | more)
    body = response.json()

    assert (response.status_code, response["Location"]) == (201, f"/api/credentials/{body['id']}")
    assert body == ACCOUNT | {
        "id": body["id"],
        "domain": "LAB",
        "expiresAt": "2031-01-01T00:00:00.000000Z",
        "isRestricted": False,
        "machineIds": [],
        "hostPatterns": [],
        "heldAt": None,
        "holdReason": None,
    }
    assert api.get("/credentials").json() == [api.get(f"/credentials/{body['id']}").json()] == [body]
    assert stored_password() == PASSWORD


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("password", None),
        ("password", "p4ss"),
        ("password", "p4ss" * 300),
        ("password", ["p4ss-p4ss"]),
        ("username", " "),
        ("expiresAt", "soon"),
        ("expiresAt", "9999-12-31T23:59:59Z"),
        ("machineIds", ["web"]),
        ("machineIds", [str(uuid.UUID(int=2))]),
    ],
)
def test_a_refusal_names_the_key_and_never_the_password(api, key, value):
    body = problem(api.post("/credentials", ACCOUNT | {"password": PASSWORD, key: value}), 400)

    assert body["detail"].startswith(f"{key}: ")
    assert "p4ss" not in str(body)
    assert not Credential.objects.exists()


def test_broken_json_is_not_quoted(api):
    assert "p4ss" not in str(problem(api.post("/credentials", b'{"password": "p4ss-p4ss" oops}'), 400))


def test_a_put_keeps_the_password_and_the_ties_unless_it_names_them(api):
    ties = {"isRestricted": True, "machineIds": [str(stored_machine().pk)]}
    ties["hostPatterns"] = ["*.corp.example", "10.0.0.0/8"]
    path = f"/credentials/{api.post('/credentials', ACCOUNT | ties | {'password': PASSWORD}).json()['id']}"

    assert api.put(path, ACCOUNT | {"password": None}).status_code == 204
    assert api.get(path).json().items() >= ties.items()
    assert stored_password() == PASSWORD

    loose = {"isRestricted": False, "machineIds": [], "hostPatterns": []}
    api.put(path, ACCOUNT | loose | {"password": "another one"})
    assert api.get(path).json().items() >= loose.items()
    assert stored_password() == "another one"


def test_ties_to_hidden_machines_are_neither_shown_nor_lost(guest):
    guest.user.user_permissions.add(Permission.objects.get(codename="change_credential"))
    credential, seen, hidden = stored_credential(), stored_machine("seen"), stored_machine("hidden")
    credential.machines.set([seen, hidden])
    for subject in (credential, seen):
        grant(None, subject, guest.user, "use")
    path = f"/credentials/{credential.pk}"

    assert guest.get(path).json()["machineIds"] == [str(seen.pk)]
    assert guest.put(path, ACCOUNT | {"machineIds": []}).status_code == 204
    assert list(credential.machines.all()) == [hidden]


def test_an_admin_releases_a_hold(api, admin):
    path = f"/credentials/{stored_credential(held_at=timezone.now(), hold_reason='Denied on web.').pk}"

    problem(api.post(f"{path}/release"), 403)
    assert api.get(path).json()["holdReason"] == "Denied on web."
    assert admin.post(f"{path}/release").status_code == 204
    assert api.get(path).json().items() >= {"heldAt": None, "holdReason": None}.items()


def test_a_default_credential_cannot_be_deleted(admin):
    credential = stored_credential()
    machine = stored_machine(default_credential=credential)

    problem(admin.delete(f"/credentials/{credential.pk}"), 409)
    machine.delete()
    assert admin.delete(f"/credentials/{credential.pk}").status_code == 204


def test_a_viewer_reads_no_credentials(make_user):
    viewer = Api(make_user("Viewer"))

    problem(viewer.get(f"/credentials/{stored_credential().pk}"), 404)
    problem(viewer.get("/credentials"), 403)
