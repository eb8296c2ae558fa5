import socket

import pytest
from django.utils import timezone

from tests.support.admin import admin_url, find, form_values, granted, text_of
from tests.support.machines import credential_for, register
from tests.support.wsman import WsManServer
from workflows.models import Credential, Machine

LIST, ADD = admin_url("machine", "changelist"), admin_url("machine", "add")


@pytest.fixture
def server(db):
    with WsManServer() as running:
        yield running


@pytest.fixture
def unreachable(db, closed_port):
    credential = credential_for(WsManServer, "a password")
    return Machine.objects.create(
        name="target", hostname="127.0.0.1", port=closed_port, default_credential=credential
    )


def submit(client, url, **entered):
    return client.post(url, form_values(client.get(url)) | entered, follow=True)


def press_test(client, machine, credential=None):
    chosen = {"credential": credential.pk if credential else ""}
    return client.post(admin_url("machine", "test", machine), chosen, follow=True)


def failed_check(response):
    return text_of(response, "//*[@class='checks']/*[@class='badge bad']")


@pytest.mark.parametrize(("entered", "port"), [({}, 5985), ({"use_tls": "on"}, 5986), ({"port": 80}, 80)])
def test_an_empty_port_follows_the_tls_switch(operator, entered, port):
    submit(operator, ADD, name="web", hostname="127.0.0.1", **entered)

    assert Machine.objects.get().port == port


def test_a_url_is_no_host_name(operator):
    response = submit(operator, ADD, name="web", hostname="http://127.0.0.1/wsman")

    assert "without a scheme" in text_of(response, "//*[@id='id_hostname_error']")


def test_an_unchecked_certificate_is_flagged_in_list_page_and_form(operator):
    machine = Machine.objects.create(name="web", hostname="127.0.0.1", use_tls=True, check_certificate=False)

    for page in (LIST, admin_url("machine", "change", machine)):
        assert "certificate not checked" in text_of(operator.get(page))
    assert "The certificate check is off" in text_of(operator.get(admin_url("machine", "edit", machine)))


def test_a_user_sees_only_granted_machines_and_not_their_credentials(guest, unreachable):
    Machine.objects.create(name="other", hostname="127.0.0.1")
    Machine.objects.update(checked_at=timezone.now(), check_error="'Service account' is on hold.")
    granted(guest, "use", unreachable)

    assert find(guest.get(LIST), "//a[@class='name']/text()") == ["target"]
    for page in (LIST, admin_url("machine", "change", unreachable)):
        assert "Service account" not in text_of(guest.get(page))


@pytest.mark.parametrize(("user", "remains"), [("administrator", False), ("operator", True)])
def test_admins_delete_machines(request, unreachable, user, remains):
    request.getfixturevalue(user).post(admin_url("machine", "delete", unreachable))

    assert Machine.objects.exists() is remains


def test_a_closed_port_is_told_apart_and_comes_with_advice(operator, unreachable):
    response = press_test(operator, unreachable)

    assert failed_check(response) == "Port"
    assert "Enable-PSRemoting" in text_of(response, "//*[@id='test-result']")


def test_the_list_has_the_last_result(operator, unreachable):
    assert text_of(operator.get(LIST), "//td[@class='field-last_test']") == "Not tested"

    press_test(operator, unreachable)

    assert text_of(operator.get(LIST), "//td[@class='field-last_test']").startswith("Failed")


def test_an_unknown_name_is_told_apart(operator, unreachable, monkeypatch):
    Machine.objects.update(hostname="gone.test")
    resolve = socket.getaddrinfo

    def without_the_machine(host, port, *more, **options):
        if host == "gone.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, port, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", without_the_machine)

    assert failed_check(press_test(operator, unreachable)) == "Name"


def test_an_untrusted_certificate_is_told_apart(operator):
    with WsManServer(tls=True) as server:
        assert failed_check(press_test(operator, register(server, use_tls=True))) == "TLS"


def test_a_good_connection_names_the_account(operator, server):
    result = text_of(press_test(operator, register(server)), "//*[@id='test-result']")

    assert result.startswith("Connected to")
    assert "as LAB\\operator" in result


def test_a_chosen_credential_with_a_wrong_password_costs_one_logon(operator, server):
    machine, wrong = register(server), credential_for(server, "not the password", "Wrong")

    first, second = press_test(operator, machine, wrong), press_test(operator, machine, wrong)

    assert failed_check(first) == "Logon"
    assert "has been on hold" in text_of(second, "//*[@id='test-result']")
    assert server.failed_logons == 1


def test_a_viewer_cannot_test(viewer, unreachable):
    assert find(viewer.get(admin_url("machine", "change", unreachable)), "//*[@id='test']") == []
    assert press_test(viewer, unreachable).status_code == 403


def test_a_credential_that_is_not_granted_is_not_tried(guest, unreachable):
    granted(guest, "use", unreachable)

    assert press_test(guest, unreachable, Credential.objects.get()).status_code == 404
    assert "not allowed to use its default credential" in text_of(press_test(guest, unreachable))
    assert Machine.objects.get().checked_at is None


@pytest.mark.parametrize("is_default", [True, False])
@pytest.mark.parametrize("repair", ["release", "edit"])
def test_a_repaired_credential_is_no_longer_said_to_be_on_hold(
    administrator, unreachable, repair, is_default
):
    credential, pages = unreachable.default_credential, (LIST, admin_url("machine", "change", unreachable))
    Credential.objects.update(held_at=timezone.now(), hold_reason="The logon was denied.")
    Machine.objects.update(default_credential=credential if is_default else None)
    press_test(administrator, unreachable, credential)
    other = Machine.objects.create(name="other", checked_at=timezone.now(), check_error="No answer.")
    assert all("on hold" in text_of(administrator.get(page)) for page in pages)

    submit_to = admin_url("credential", repair, credential)
    entered = form_values(administrator.get(submit_to)) if repair == "edit" else {}
    administrator.post(submit_to, entered | {"password": "another password"})

    for page in pages:
        shown = text_of(administrator.get(page)).lower()
        assert "not tested" in shown
        assert "on hold" not in shown.replace("puts the credential on hold", "")
    assert Machine.objects.get(pk=other.pk).check_error == "No answer."
