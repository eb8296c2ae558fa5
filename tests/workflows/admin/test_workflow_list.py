import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.admin import find, make_run, make_workflow, run_url, signed_in, text_of, workflow_url
from tests.support.definitions import chain, node
from tests.support.engine import publish, set_global
from workflows.models import Workflow
from workflows.verbs import editing, locking, publishing
from workflows.verbs.editing import Draft, save

pytestmark = pytest.mark.postgresql

LIST = workflow_url("changelist")


@pytest.fixture
def one_in_each_state(operator):
    make_workflow("live", chain(node("nightly", "scheduleTrigger", {"cronExpression": "0 2 * * *"})))
    make_workflow("new", enabled=False)
    publishing.disable(None, make_workflow("off"))
    edited = make_workflow("edited")
    locking.lock(operator.user, edited)
    editing.save(operator.user, edited, editing.Draft("edited", chain()))


def names(response):
    return find(response, "//a[@class='name']/text()")


def test_an_empty_list_says_what_to_do_next(operator):
    assert "Import a workflow file" in text_of(operator.get(LIST))


def test_each_row_names_its_state(operator, one_in_each_state):
    states = [each.text_content() for each in find(operator.get(LIST), "//td[@class='field-state']")]

    assert states == [
        "Enabled Unpublished changes Locked by operator",
        "Enabled",
        "Not published",
        "Disabled",
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("state=enabled", ["edited", "live"]),
        ("state=disabled", ["off"]),
        ("state=unpublished", ["new"]),
        ("state=changed", ["edited"]),
        ("state=locked", ["edited"]),
        ("trigger=scheduleTrigger", ["live"]),
        ("q=LIV", ["live"]),
        ("o=-1", ["off", "new", "live", "edited"]),
    ],
)
def test_filters_search_and_sorting(operator, one_in_each_state, query, expected):
    assert names(operator.get(f"{LIST}?{query}")) == expected


def test_a_row_links_to_its_last_run(operator):
    workflow = make_workflow()
    make_run(workflow)
    last = make_run(workflow, status="Failed")

    [link] = find(operator.get(LIST), "//td[@class='field-last_run']/a")

    assert link.get("href") == run_url("change", last)
    assert link.text_content().startswith("Failed")


def test_run_buttons_are_for_enabled_workflows_and_those_who_may_run(operator, viewer):
    enabled = make_workflow("a")
    make_workflow("b", enabled=False)

    assert find(operator.get(LIST), "//td//a[text()='Run']/@href") == [workflow_url("run", enabled)]
    assert find(viewer.get(LIST), "//td//a[text()='Run']") == []


def test_a_hundred_rows_take_as_many_queries_as_one_and_load_each_definition_once(operator):
    def queries_after_adding(count):
        for number in range(count):
            workflow = make_workflow(f"{count}-{number}")
            make_run(workflow)
            locking.lock(operator.user, workflow)
        with CaptureQueriesContext(connection) as queries:
            assert len(names(operator.get(LIST))) == Workflow.objects.count()
        return [query["sql"] for query in queries]

    for_one, for_hundred = queries_after_adding(1), queries_after_adding(99)

    assert len(for_hundred) == len(for_one)
    assert "definition_json" not in "".join(queries_after_adding(0))


def test_a_published_version_with_problems_is_marked_and_stays_enabled(operator, viewer):
    publish(chain(node("a")), "fine")
    publish(chain(node("a", "log", {"message": "{{globals.site}}"})), "doubtful")
    broken = publish(chain(node("a", "log", {"message": "{{ghost.output}}"})), "broken", checked=False)

    marked = viewer.get(LIST, {"state": "problems"})

    assert names(marked) == ["broken", "doubtful"]
    assert ["Published with 1 error" in marked.text, "Published with 1 warning" in marked.text] == [True] * 2
    assert broken.is_enabled

    set_global("site", "Graz")
    locking.lock(operator.user, broken)
    save(operator.user, broken, Draft("broken", chain(node("a"))))

    assert names(viewer.get(LIST, {"state": "problems"})) == ["broken"]
    assert "{{ghost.output}} names no step" in operator.get(workflow_url("change", broken)).text
    assert "ghost" not in viewer.get(workflow_url("change", broken)).text


def act(client, action, *workflows):
    selected = [workflow.pk for workflow in workflows]
    return client.post(LIST, {"action": action, "_selected_action": selected, "post": "yes"}, follow=True)


def test_enabling_several_goes_on_past_one_that_is_refused(operator):
    broken = make_workflow("a", chain(node("x", "teleport")), enabled=False)
    sound = make_workflow("b", enabled=False)

    response = act(operator, "enable", broken, sound)

    assert list(Workflow.objects.filter(is_enabled=True)) == [sound]
    assert "'a' cannot be published: node 'x'" in text_of(response)


def test_enabling_brings_back_the_published_version_and_not_the_draft(operator):
    workflow = make_workflow()
    editing.save(None, workflow, editing.Draft("Backup", chain()))
    act(operator, "disable", workflow)
    assert not Workflow.objects.get().is_enabled

    act(operator, "enable", workflow)

    assert Workflow.objects.get(is_enabled=True).published_version.number == 1


def test_a_viewer_cannot_use_the_actions(viewer):
    act(viewer, "disable", make_workflow())

    assert Workflow.objects.get().is_enabled


def test_there_is_no_bulk_delete(administrator):
    act(administrator, "delete_selected", make_workflow())

    assert Workflow.objects.exists()


def test_a_user_without_a_role_sees_neither_list_nor_workflow(make_user):
    stranger = signed_in(make_user(None))

    assert stranger.get(LIST).status_code == 403
    assert stranger.get(workflow_url("change", make_workflow())).status_code == 404
