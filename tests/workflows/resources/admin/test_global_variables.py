import pytest

from nodepilot.core.models import AuditEntry
from tests.support.admin import form_values, text_of
from tests.support.engine import set_global
from workflows.models import GlobalVariable
from workflows.resources.globals.values import current_globals

LIST = "/admin/workflows/globalvariable/"


@pytest.fixture
def secret(db):
    set_global("KEY", "hunter22", secret=True)
    return f"{LIST}{GlobalVariable.objects.get().pk}/"


def test_a_new_secret_is_stored_encrypted_and_audited(administrator):
    administrator.post(f"{LIST}add/", {"name": "KEY", "is_secret": "on", "value": "two\r\nlines"})

    assert current_globals().values == {"KEY": "two\nlines"}
    assert "lines" not in GlobalVariable.objects.get().stored_value
    assert AuditEntry.objects.get().action == "global.create"


def test_no_page_shows_a_secret_or_its_ciphertext(administrator, secret):
    pages = administrator.get(LIST).text + administrator.get(secret, follow=True).text

    assert "KEY" in pages
    assert "hunter22" not in pages
    assert GlobalVariable.objects.get().stored_value[:40] not in pages


@pytest.mark.parametrize(("typed", "kept"), [("", "hunter22"), ("replaced", "replaced")])
def test_blank_keeps_the_secret_and_anything_else_replaces_it(administrator, secret, typed, kept):
    administrator.post(f"{secret}change/", {"name": "RENAMED", "is_secret": "on", "value": typed})

    assert current_globals().values == {"RENAMED": kept}


def test_a_secret_cannot_be_made_readable(administrator, secret):
    response = administrator.post(f"{secret}change/", {"name": "KEY", "value": ""})

    assert "must not become readable" in text_of(response)
    assert GlobalVariable.objects.get().is_secret


def test_a_refused_secret_is_not_sent_back(administrator, secret):
    response = administrator.post(f"{LIST}add/", {"name": "key", "is_secret": "on", "value": "just-typed"})

    assert "exists already" in text_of(response)
    assert "just-typed" not in response.text


def test_a_new_secret_cannot_be_blank(administrator):
    assert "Enter the secret" in text_of(
        administrator.post(f"{LIST}add/", {"name": "KEY", "is_secret": "on"})
    )


def test_a_plain_value_is_shown_and_can_be_emptied(administrator):
    set_global("HOST", "web01")
    url = f"{LIST}{GlobalVariable.objects.get().pk}/change/"
    assert form_values(administrator.get(url))["value"].strip() == "web01"

    administrator.post(url, {"name": "HOST", "value": ""})

    assert current_globals().values == {"HOST": ""}


def test_delete_asks_first_and_is_audited(administrator, secret):
    assert "Delete 'KEY'?" in text_of(administrator.get(f"{secret}delete/"))

    administrator.post(f"{secret}delete/")

    assert not GlobalVariable.objects.exists()
    assert AuditEntry.objects.filter(action="global.delete", actor="admin").count() == 1


def test_an_operator_reads_but_does_not_write(operator, secret):
    assert "Save" not in text_of(operator.get(f"{secret}change/"))
    for url in (f"{LIST}add/", f"{secret}change/", f"{secret}delete/"):
        assert operator.post(url, {"name": "KEY", "value": "x"}).status_code == 403


def test_a_viewer_sees_no_globals(viewer, secret):
    assert viewer.get(LIST).status_code == 403
    assert viewer.get(f"{secret}change/").status_code == 404
