import pytest

from nodepilot.core.errors import Forbidden
from nodepilot.core.models import AuditEntry
from tests.support.admin import find, make_workflow, signed_in, text_of
from triggers.external.verbs import create_key, find_key
from triggers.models import TriggerKey
from workflows.verbs.grants import grant

PAGE = "/admin/triggers/triggerkey/"


@pytest.fixture
def own(db):
    return make_workflow("Backup")


@pytest.fixture
def foreign(db):
    return make_workflow("Payroll")


@pytest.fixture
def manager(make_user, own):
    user = make_user(None, "manager")
    grant(None, own, user, "manage")
    return signed_in(user)


def test_a_manager_makes_a_key_and_sees_it_once(manager, own):
    made = manager.post(f"{PAGE}add/", {"name": "monitor", "workflows": own.pk})

    secret = text_of(made, "//*[@id='secret']")
    assert list(find_key(secret).workflows.all()) == [own]
    assert "no-store" in made["Cache-Control"]
    assert secret[4:] not in str([manager.get(PAGE).text, *TriggerKey.objects.values()])
    assert str(own.pk) in AuditEntry.objects.get(action="trigger-key.create", actor="manager").detail


def test_the_form_offers_and_takes_only_managed_workflows(manager, own, foreign):
    grant(None, foreign, manager.user, "edit")

    page = manager.post(f"{PAGE}add/", {"name": "monitor", "workflows": [own.pk, foreign.pk]})

    assert find(page, "//input[@name='workflows']/@value") == [str(own.pk)]
    assert not TriggerKey.objects.exists()


def test_the_verb_needs_the_right_to_manage_each_workflow(make_user, own):
    with pytest.raises(Forbidden):
        create_key(make_user("Operator"), "monitor", [own])


@pytest.mark.parametrize("page", ["", "add/"])
def test_the_pages_are_closed_to_those_who_manage_nothing(make_user, page):
    assert signed_in(make_user("Operator")).get(PAGE + page).status_code == 403


def test_revoking_ends_the_key_and_is_audited(manager, make_user, own):
    _, secret = create_key(make_user("Admin"), "monitor", [own])

    manager.post(find(manager.get(PAGE), "//tbody//a[.='Revoke']/@href")[0])

    assert find_key(secret) is None
    assert AuditEntry.objects.get(action="trigger-key.revoke").actor == "manager"


def test_keys_for_other_workflows_do_not_exist(manager, make_user, foreign):
    key, _ = create_key(make_user("Admin"), "monitor", [foreign])

    assert "monitor" not in text_of(manager.get(PAGE))
    assert manager.post(f"{PAGE}{key.pk}/revoke/").status_code == 404


def test_a_shared_key_does_not_give_away_the_other_workflows(manager, make_user, own, foreign):
    create_key(make_user("Admin"), "monitor", [own, foreign])

    assert text_of(manager.get(PAGE), "//td[@class='field-workflows']") == "Backup, 1 that you cannot see"


def test_a_manager_withdraws_only_their_own_workflows_from_a_shared_key(manager, make_user, own, foreign):
    key, secret = create_key(make_user("Admin"), "monitor", [own, foreign])

    manager.post(f"{PAGE}{key.pk}/revoke/")

    assert list(find_key(secret).workflows.all()) == [foreign]


def test_a_maker_who_lost_the_right_can_still_revoke(manager, own):
    key, secret = create_key(manager.user, "monitor", [own])
    grant(None, own, manager.user, "run")

    manager.post(f"{PAGE}{key.pk}/revoke/")

    assert find_key(secret) is None
