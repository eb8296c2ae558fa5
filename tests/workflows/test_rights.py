"""Grants on workflows and nested folders."""

import pytest
from django.contrib.auth.models import Group
from guardian.models import UserObjectPermission

from executions import verbs
from executions.models import Execution
from nodepilot.core.errors import Conflict, Forbidden, NotFound, Refusal
from tests.support.definitions import chain, node
from tests.support.engine import publish
from workflows.models import Folder
from workflows.rights import Level, Rights
from workflows.verbs.editing import Draft, create, duplicate, roll_back, save
from workflows.verbs.folders import delete_folder, move_workflow, save_folder
from workflows.verbs.grants import grant, grants_on
from workflows.verbs.locking import break_lock, lock

pytestmark = [pytest.mark.django_db, pytest.mark.postgresql]


def folder(name, parent=None):
    made = Folder(name=name, parent=parent)
    save_folder(None, made)
    return made


def workflow_in(place, name="Test"):
    workflow = publish(chain(), name)
    move_workflow(None, workflow, place)
    return workflow


@pytest.fixture
def user(make_user):
    return make_user(None)


@pytest.mark.parametrize(
    ("role", "level"),
    [(None, Level.NONE), ("Viewer", Level.VIEW), ("Operator", Level.EDIT), ("Admin", Level.MANAGE)],
)
def test_the_built_in_groups_have_their_level_everywhere(make_user, role, level):
    assert Rights(make_user(role)).level(workflow_in(folder("deep", folder("top")))) is level


def test_a_grant_on_a_folder_holds_below_it_and_nowhere_else(user):
    top = folder("top")
    middle = folder("middle", top)
    below, above = workflow_in(folder("deep", middle), "Below"), workflow_in(top, "Above")
    for workflow in (below, above):
        verbs.start(None, workflow)

    grant(None, middle, user, "run")

    assert (Rights(user).level(below), Rights(user).level(above)) == (Level.RUN, Level.NONE)
    assert list(Rights(user).workflows()) == [below]
    assert [run.workflow for run in Execution.objects.visible_to(user)] == [below]
    assert {each.name for each in Rights(user).folders()} == {"middle", "deep"}


def test_the_highest_of_a_users_own_and_group_grants_counts(user):
    team, place = Group.objects.create(name="Team"), folder("top")
    user.groups.add(team)
    workflow = workflow_in(place)

    grant(None, place, team, "edit")
    grant(None, workflow, user, "view")

    assert Rights(user).level(workflow) is Level.EDIT


def test_a_grant_replaces_the_holders_earlier_one_and_can_be_taken_away(user):
    workflow = publish(chain())

    grant(None, workflow, user, "manage")
    grant(None, workflow, user, "view")
    assert [(each.holder, each.right) for each in grants_on(None, workflow)] == [(user, "view")]

    grant(None, workflow, user, None)
    assert Rights(user).level(workflow) is Level.NONE


def test_an_inactive_user_has_no_rights(user):
    workflow = publish(chain())
    grant(None, workflow, user, "manage")
    user.is_active = False

    assert Rights(user).level(workflow) is Level.NONE


@pytest.mark.parametrize(
    ("needed", "verb"),
    [
        ("run", verbs.start),
        ("run", verbs.cancel_all),
        ("edit", lock),
        ("manage", break_lock),
        ("manage", lambda actor, workflow: grant(actor, workflow, actor, "manage")),
        ("manage", verbs.delete_workflow),
    ],
)
def test_a_verb_takes_its_level_and_a_stranger_is_told_that_nothing_is_there(user, needed, verb):
    workflow, ladder = publish(chain()), ["view", "run", "edit", "manage"]
    with pytest.raises(NotFound):
        verb(user, workflow)
    grant(None, workflow, user, ladder[ladder.index(needed) - 1])
    with pytest.raises(Forbidden):
        verb(user, workflow)

    grant(None, workflow, user, needed)

    verb(user, workflow)


def test_adding_a_workflow_takes_edit_on_its_folder(user):
    mine = folder("mine")
    grant(None, mine, user, "edit")

    assert create(user, Draft("New", chain()), folder=mine).folder == mine
    with pytest.raises(Forbidden):
        create(user, Draft("New", chain()))


def test_an_editor_cannot_move_a_workflow_to_where_they_would_manage_it(user):
    mine, workflow = folder("mine"), publish(chain())
    grant(None, mine, user, "manage")
    grant(None, workflow, user, "edit")

    with pytest.raises(Forbidden):
        move_workflow(user, workflow, mine)


def test_a_folder_cannot_move_below_itself():
    top = folder("top")
    top.parent = folder("below", top)

    with pytest.raises(Refusal, match="into itself"):
        save_folder(None, top)


def test_folders_nest_20_deep_at_most():
    deepest = None
    for _ in range(20):
        deepest = folder("x", deepest)

    with pytest.raises(Refusal, match="20 levels"):
        folder("x", deepest)


def test_only_an_empty_folder_can_be_deleted_and_its_grants_go_with_it(user):
    place = folder("top")
    workflow = workflow_in(place)
    grant(None, place, user, "view")
    grant(None, workflow, user, "view")

    with pytest.raises(Conflict):
        delete_folder(None, place)
    verbs.delete_workflow(None, workflow)
    delete_folder(None, place)

    assert not UserObjectPermission.objects.exists()


def test_a_rollback_is_a_new_version_and_keeps_all_earlier_ones():
    workflow = publish(chain(node("old")))
    save(None, workflow, Draft("Renamed", chain(node("new"))))

    roll_back(None, workflow, 1, "it broke")

    assert (workflow.name, workflow.latest.number, workflow.latest.note) == (
        "Test",
        3,
        "Rolled back to version 1: it broke",
    )
    assert [version.graph.nodes[1].id for version in workflow.versions.order_by("number")] == [
        "old",
        "new",
        "old",
    ]


def test_whoever_may_only_run_a_workflow_cannot_read_it_through_a_copy(user):
    workflow = publish(chain())
    grant(None, workflow, user, "run")

    with pytest.raises(Forbidden):
        duplicate(user, workflow)
