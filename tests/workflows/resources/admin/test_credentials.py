import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from nodepilot.core.crypto import unseal
from tests.support.admin import admin_url, find, form_values, granted, text_of
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import save_credential

LIST, ADD = admin_url("credential", "changelist"), admin_url("credential", "add")
PASSWORD = " tall green door "


@pytest.fixture
def credential(db):
    made = Credential(name="Service account", username="svc")
    save_credential(None, made, PASSWORD)
    return made


@pytest.fixture
def held(credential):
    Credential.objects.update(held_at=timezone.now(), hold_reason="'web' denied its logon.")
    return credential


@pytest.fixture
def machine(db):
    return Machine.objects.create(name="web", hostname="127.0.0.1")


def edit(client, credential, **entered):
    url = admin_url("credential", "edit", credential)
    return client.post(url, form_values(client.get(url)) | entered, follow=True)


def stored_password():
    return unseal(Credential.objects.get().sealed_password)


def test_a_password_is_stored_as_typed(operator):
    operator.post(ADD, {"name": "New", "username": "svc", "password": PASSWORD})

    assert stored_password() == PASSWORD


def test_no_page_has_the_password(administrator, credential):
    pages = [LIST, *(admin_url("credential", page, credential) for page in ("change", "edit", "delete"))]
    html = "".join(administrator.get(page).text for page in pages)

    assert html.count("Service account") >= len(pages)
    assert PASSWORD.strip() not in html
    assert credential.sealed_password not in html


def test_a_blank_password_keeps_the_stored_one(operator, credential):
    edit(operator, credential, name="Renamed")

    assert (Credential.objects.get().name, stored_password()) == ("Renamed", PASSWORD)


def test_a_refused_form_asks_for_the_password_again_and_does_not_echo_it(operator, credential):
    response = edit(operator, credential, name="", password="another secret")

    assert "Enter the password again" in text_of(response)
    assert "another secret" not in response.text


def test_a_short_password_is_refused_at_its_field(operator, credential):
    response = edit(operator, credential, password="short")

    assert text_of(response, "//*[@id='id_password_error']").startswith("Must have 8")


def test_it_is_tied_to_machines(operator, credential, machine):
    response = edit(operator, credential, is_restricted="on", tied_to=machine.pk)

    assert text_of(response, "//*[@id='ties']") == "It is sent only to web."


def test_saving_keeps_ties_to_machines_that_the_user_cannot_see(guest, credential, machine):
    credential.machines.add(machine)
    guest.user.user_permissions.add(Permission.objects.get(codename="change_credential"))

    edit(granted(guest, "use", credential), credential, name="Renamed")

    assert machine.tied_credentials.get().name == "Renamed"


def test_a_hold_shows_at_home_in_the_list_and_on_the_page(operator, held):
    for page in ("/admin/", LIST, admin_url("credential", "change", held)):
        assert "'web' denied its logon." in text_of(operator.get(page))


def test_a_hold_is_hidden_from_those_who_cannot_see_the_credential(viewer, held):
    assert "Service account" not in text_of(viewer.get("/admin/"))


@pytest.mark.parametrize(("user", "may_release"), [("administrator", True), ("operator", False)])
def test_admins_release_a_hold(request, held, user, may_release):
    client = request.getfixturevalue(user)
    assert bool(find(client.get("/admin/"), "//button[text()='Release']")) is may_release

    client.post(admin_url("credential", "release", held))

    assert (Credential.objects.get().held_at is None) is may_release


def test_a_new_password_lifts_the_hold(operator, held):
    assert "on hold" not in text_of(edit(operator, held, password="another secret")).lower()


def test_a_credential_is_deleted(administrator, credential):
    administrator.post(admin_url("credential", "delete", credential))

    assert not Credential.objects.exists()


def test_a_machines_default_is_not_deleted(administrator, credential, machine):
    credential.default_for.add(machine)

    response = administrator.post(admin_url("credential", "delete", credential), follow=True)

    assert "Change those first" in text_of(response)
