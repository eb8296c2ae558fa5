from functools import partial

import pytest

from nodepilot.core.errors import Conflict
from tests.support.definitions import chain, node
from tests.support.engine import publish
from tests.support.racing import all_at_once
from workflows.models import Workflow
from workflows.verbs.editing import Draft, save
from workflows.verbs.locking import lock

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


def wins(verb, user, *arguments, **options):
    try:
        verb(user, Workflow.objects.get(), *arguments, **options)
    except Conflict:
        return False
    return True


def test_twenty_concurrent_lock_requests_have_one_winner(make_user):
    publish(chain())
    users = [make_user("Operator", f"editor{number}") for number in range(20)]

    results = all_at_once([partial(wins, lock, user) for user in users])

    assert results.count(True) == 1
    assert Workflow.objects.get().checked_out_by == users[results.index(True)]


def test_of_many_tabs_that_save_from_one_version_only_one_gets_through(make_user):
    editor = make_user("Operator")
    lock(editor, publish(chain()))
    drafts = [Draft("Test", chain(node(f"tab{number}"))) for number in range(10)]

    results = all_at_once([partial(wins, save, editor, draft, based_on=1) for draft in drafts])

    assert results.count(True) == 1
    assert Workflow.objects.get().latest.definition == drafts[results.index(True)].definition
