import pytest

from tests.support.admin import find, make_workflow, text_of
from tests.support.definitions import chain, envelope, node
from tests.support.engine import set_global
from tests.support.portability import bring_in
from workflows.portability.admin.reports import report_url
from workflows.portability.reporting import read_report
from workflows.rights import Rights

pytestmark = pytest.mark.django_db


def calling(name, **data):
    return chain(node("call", "startWorkflow", {"workflowNameOrId": name}, **data))


def looping(body, **data):
    return chain(node("loop", "forEach", {"items": "[1]", "inline": {"nodes": body["nodes"][1:]}}, **data))


def saying(message):
    return chain(node("say", config={"message": message}))


def states(report):
    return {each["name"]: (each["state"], *each["waitsFor"]) for each in report.as_json()["workflows"]}


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_workflow_is_ready_only_if_all_that_it_needs_is(dry_run):
    live = make_workflow("Live")
    make_workflow("Off", enabled=False)
    content = envelope(
        Grandparent=looping(calling("parent")),
        Parent=calling("Child"),
        Child=chain(node("odd", "noSuchType")),
        Reader=saying("{{globals.region}}"),
        Lost=calling("Nobody"),
        Early=calling("Off"),
        Careful=saying('{{globals.region ?? "north"}}'),
        Friend=calling("Careful"),
        Local=calling(live.name),
        Switched=looping(calling("Child"), disabled=True),
    )

    assert states(bring_in(content, dry_run=dry_run).report) == {
        "Grandparent": ("waiting", "It calls 'Parent', which is not ready."),
        "Parent": ("waiting", "It calls 'Child', which is not ready."),
        "Child": ("blocked",),
        "Reader": ("waiting", "{{globals.region}} names no global."),
        "Lost": ("waiting", "It calls 'Nobody', but no workflow that you may see is called so."),
        "Early": ("waiting", "It calls 'Off', which is not enabled."),
        **dict.fromkeys(["Careful", "Friend", "Local", "Switched"], ("ready",)),
    }


def test_the_page_offers_to_enable_a_caller_once_its_child_has_its_global(administrator):
    stored = bring_in(envelope(Parent=calling("Child"), Child=saying("{{globals.region}}"))).report.stored

    page = administrator.get(report_url(stored))
    assert text_of(page, "//*[@id='summary']/div[position()<3]/*") == "Ready 0 Waiting 2"
    assert "It calls 'Child', which is not ready." in text_of(page)
    assert find(page, "//input[@name='workflow']") == []

    set_global("region", "north")
    assert read_report(Rights(None), stored).summary["ready"] == 2
    assert len(find(administrator.get(report_url(stored)), "//input[@name='workflow']")) == 2
