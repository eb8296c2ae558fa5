"""From the file to the report, through the verbs, the admin, the API and the commands."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from nodepilot.core.errors import Refusal
from tests.support.admin import find, signed_in, text_of, workflow_url
from tests.support.api import Api, problem, stored_folder, stored_workflow
from tests.support.engine import set_global
from tests.support.scorch import (
    ENCRYPTED,
    activity,
    bring_in,
    call,
    data,
    ends,
    event,
    export,
    folder,
    link,
    runbook,
    start,
    var,
)
from workflows.models import Folder, GlobalVariable, Workflow
from workflows.models.folder import FolderTree
from workflows.models.import_report import ImportReport
from workflows.verbs.editing import revise
from workflows.verbs.publishing import enable

pytestmark = pytest.mark.django_db

ESTATE = export(
    folder(
        "Ops/Night",
        runbook("Sync", start(), activity("<b>Find</b>", "Get User"), link("Start", "<b>Find</b>")),
        folder("Lib", runbook("Caller", call("Go", "Sync"), MaxParallelRequests=3)),
    ),
    runbook("Ping", activity("One", "Get Computer/IP Status"), activity("Two", "Get Computer/IP Status")),
    variables={"Site name": "Graz"},
)


def named(name):
    return Workflow.objects.get(name=name)


def test_folders_globals_limits_and_calls_arrive():
    top = stored_folder("Moved")
    stored_folder("Ops-Night", top)

    bring_in(ESTATE, folder=top)

    paths = {
        each.name: FolderTree().path(each.folder_id) for each in Workflow.objects.filter(is_enabled=False)
    }
    assert paths == {"Sync": "/Moved/Ops-Night", "Caller": "/Moved/Ops-Night/Lib", "Ping": "/Moved"}
    assert named("Caller").latest.graph.node("go").config["workflowNameOrId"] == str(named("Sync").pk)
    assert named("Caller").max_concurrent_executions == 3
    assert GlobalVariable.objects.get(name="Site_name").stored_value == "Graz"


def test_folders_that_are_too_deep_end_higher_up():
    content = runbook("Deep")
    for level in range(25):
        content = folder(f"L{level}", content)

    assert "nested too deeply" in bring_in(export(content)).as_json()["warnings"][0]


def test_a_call_to_a_runbook_outside_the_file_is_matched_by_name():
    here = stored_workflow("Here")
    calls = [call(name, name, PolicyPath=f"Policies\\Lib\\{name}") for name in ("Here", "Nowhere")]

    dependencies = bring_in(export(runbook("Caller", *calls))).report.record.dependencies

    assert [each.state for each in dependencies] == ["matched", "missing"]
    assert dependencies[0].target == str(here.pk)


def test_an_existing_global_is_never_changed_and_another_value_blocks_its_readers():
    for name in ("same", "other", "lost"):
        set_global(name, "ours")
    variables = {"Same": "ours", "Other": "theirs", "Lost": ENCRYPTED}

    report = bring_in(
        export(*(runbook(name, event("It", var(name))) for name in variables), variables=variables)
    ).report

    assert set(GlobalVariable.objects.values_list("stored_value", flat=True)) == {"ours"}
    assert [each.state for each in report.record.globals] == ["same", "differs", "kept"]
    assert [each.state for each in report.assessments.values()] == ["ready", "blocked", "ready"]


@pytest.mark.parametrize(
    ("role", "value"), [("Admin", ENCRYPTED), ("Operator", "plain")], ids=["secret", "no right"]
)
def test_a_global_without_its_value_blocks_publishing_until_it_has_one(make_user, role, value):
    bring_in(export(runbook("Reader", event("It", var("Key"))), variables={"Key": value}), make_user(role))

    assert list(GlobalVariable.objects.values_list("is_secret", flat=True)) == [True] * (role == "Admin")
    with pytest.raises(Refusal, match=r"globals\.Key"):
        enable(None, named("Reader"))
    set_global("Key", "entered", secret=True)
    enable(None, named("Reader"))


def test_findings_block_publishing_until_each_is_fixed():
    steps = [start(), activity("Find", "Get User"), event("Say", data("Find", "Mail")), event("Late")]
    bring_in(
        export(runbook("R", *steps, link("Start", "Say"), link("Start", "Late", ends("Start", "warning"))))
    )

    def node(definition, node_id):
        return next(each for each in definition["nodes"] if each["id"] == node_id)

    def edge(definition):
        return next(each for each in definition["edges"] if each["target"] == "late")["data"]

    edits = [
        lambda it: it["nodes"].remove(node(it, "find")),
        lambda it: edge(it).update(disabled=False),
        lambda it: edge(it).pop("conditionExpression"),
        lambda it: node(it, "say")["data"].update(disabled=False),
        lambda it: node(it, "say")["data"]["config"].update(message="fixed"),
    ]
    left = []
    for edit in edits:
        with pytest.raises(Refusal) as refusal:
            enable(None, named("R"))
        left.append(len(refusal.value.extras["problems"]))
        revise(None, named("R"), lambda it, edit=edit: edit(it) or True, "")

    assert left == [3, 2, 2, 1, 1]
    enable(None, named("R"))


def test_the_admin_previews_imports_and_accepts(make_user):
    client = signed_in(make_user("Admin"))
    upload = SimpleUploadedFile("estate.ois_export", ESTATE.encode("utf-16"))

    page = client.post(workflow_url("import"), {"uploads": [upload], "preview": "1"}, follow=True)

    rows = [[cell.text for cell in row] for row in find(page, "//table[@id='missing-types']/tbody/tr")]
    assert rows == [["Get User", "1", "1", "1"], ["Get Computer/IP Status", "2", "1", "0"]]
    assert "Waiting for something else: Caller." in text_of(page)
    assert (Workflow.objects.count(), GlobalVariable.objects.count(), Folder.objects.count()) == (0, 0, 1)

    page = client.post(url := page.request["PATH_INFO"], {"confirm": ""}, follow=True)
    box = find(page, f"//section[@id='{named('Sync').pk}']//input[@name='finding']")[0]
    page = client.post(url, {"accept": "", "finding": box.get("value")}, follow=True)

    assert "<b>Find</b>" in text_of(page)
    assert "Accepted by" in text_of(page)
    assert len(find(page, "//input[@name='finding']")) == 2
    enable(None, named("Sync"))


def test_the_api_imports_and_accepts(make_user):
    api = Api(make_user("Admin"))

    def send(content, query=""):
        return api.post(f"/workflows/import-scorch{query}", content.encode(), content_type="application/xml")

    assert "cut off" in problem(send(ESTATE[:-30]), 400)["detail"]
    assert "import-scorch" in problem(api.post("/workflows/import", ESTATE.encode()), 400)["detail"]
    assert send(ESTATE, "?dryRun=true").json()["created"] == 3
    assert [model.objects.count() for model in (Workflow, GlobalVariable, ImportReport)] == [0, 0, 0]

    answer = send(ESTATE).json()
    report = answer["report"]
    assert (answer["created"], len(answer["errors"]), report["summary"]["blocked"]) == (3, 3, 2)
    body = {"findings": [each["id"] for workflow in report["workflows"] for each in workflow["findings"]]}
    report = api.post(path := f"/import-reports/{report['id']}/accept", body).json()["report"]
    assert (report["summary"]["ready"], report["missingTypes"]) == (3, [])
    problem(api.post(path, body), 409)


def test_the_commands_read_an_export(tmp_path, monkeypatch):
    monkeypatch.setattr("nodepilot.server.preparing.migrate", lambda: None)
    (path := tmp_path / "estate.xml").write_text(ESTATE)
    out, err = io.StringIO(), io.StringIO()

    call_command("import", str(path), stdout=out, stderr=io.StringIO())
    with pytest.raises(SystemExit):
        call_command("validate", str(path), stdout=io.StringIO(), stderr=err)

    assert out.getvalue().startswith("Ready: 0. Waiting: 1. Need work: 2.")
    assert "'Get User' is a disabled placeholder" in err.getvalue()
