import io
import json

import pytest

from nodepilot.core.errors import Refusal
from tests.support.definitions import chain, envelope, graph, node
from tests.support.samples import FOLDER, needs_samples
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow
from workflows.portability.bundle import read_bundle, read_file
from workflows.portability.importing import import_workflows

DEFINITION = chain(node("a", "log", {"message": "Grüße 時 😀"}))


def items(content):
    return read_bundle(
        io.BytesIO(content if isinstance(content, bytes) else json.dumps(content).encode()), "File"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(encoding):
    text = json.dumps(envelope(Größe=DEFINITION), indent=2, ensure_ascii=False).replace("\n", "\r\n")

    draft = items(text.encode(encoding))[0].draft()

    assert (draft.name, draft.definition) == ("Größe", DEFINITION)


@pytest.mark.parametrize(
    "content",
    [
        DEFINITION,
        {"exportVersion": 1, "workflow": {"name": "File", "definition": DEFINITION}},
        {"exportVersion": "1", "workflows": [{"name": "File", "definition": DEFINITION}]},
        {"id": "x", "name": "File", "definitionJson": json.dumps(DEFINITION)},
        [{"name": "File", "definitionJson": json.dumps(DEFINITION)}],
    ],
)
def test_each_shape_of_file_is_read(content):
    assert [(item.name, item.draft().definition) for item in items(content)] == [("File", DEFINITION)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "It is empty."),
        (b'{"nodes": [\n  {"id" "a"}]}', "Invalid JSON at line 2, column 9"),
        (b'{"nodes": [\n  {"id": "a', "The JSON is cut off at line 2"),
        ('{\n"name": "Größe"}'.encode("cp1252"), "Line 2 is not valid UTF-8"),
        (b"<ExportData/>", "Invalid JSON at line 1, column 1"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * (40 * 1024 * 1024 + 1), "over the limit of 40 MiB"),
        (b"PK\x03\x04\xff", "compressed archive"),
        ({"schema": "nodepilot-customactivity-export/v1", "exportVersion": 1, "items": []}, "custom activ"),
        ({"colour": "red"}, "not a workflow file"),
        ({"nodes": [], "connections": {}}, "n8n"),
        ({"exportVersion": 2, "workflows": []}, "exportVersion must be 1, but is 2"),
        ({"exportVersion": 1, "workflows": []}, "holds no workflow"),
        ({"exportVersion": 1, "workflows": [None]}, "workflows[0] must be an object"),
        ({"exportVersion": 1, "workflows": [{}] * 501}, "501 workflows; the limit is 500"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(content, message):
    with pytest.raises(Refusal) as raised:
        items(content)

    assert message in str(raised.value)


def test_an_invalid_workflow_is_listed_and_the_others_arrive_disabled(db):
    file = envelope(Good=DEFINITION, Broken=graph([node("a")], "a>b"), Blocked=chain(node("a", "teleport")))

    result = import_workflows(None, items(file))

    assert sorted(Workflow.objects.values_list("name", "is_enabled")) == [("Blocked", False), ("Good", False)]
    assert result.errors == [
        "workflows[1] (Broken): The definition is invalid: edge 'a-b', target: there is no node 'b'",
        "workflows[2] (Blocked): Imported, but it cannot be published yet: "
        "node 'a', data.activityType: unknown type 'teleport'",
    ]


def test_a_taken_name_gets_a_number(db):
    results = [
        import_workflows(None, items(envelope(A=DEFINITION))).as_json()["workflows"][0] for _ in range(3)
    ]

    assert [(each["name"], each["originalName"]) for each in results] == [
        ("A", None),
        ("A (Imported 2)", "A"),
        ("A (Imported 3)", "A"),
    ]


def test_a_dry_run_stores_nothing(db):
    assert import_workflows(None, items(envelope(A=DEFINITION)), dry_run=True).as_json()["created"] == 1
    assert not Workflow.objects.exists()


def test_a_concurrency_limit_is_kept_or_reported(db):
    file = envelope(A=DEFINITION, B=DEFINITION)
    file["workflows"][0] |= {"maxConcurrentExecutions": 1.0, "onLimit": "skip"}
    file["workflows"][1] |= {"maxConcurrentExecutions": 0}

    result = import_workflows(None, items(file))

    limits = Workflow.objects.order_by("name").values_list("max_concurrent_executions", "on_limit")
    assert list(limits) == [(1, "skip"), (None, "queue")]
    assert result.errors[0].startswith("workflows[1] (B): The concurrency limit was left out")


def test_a_call_by_id_follows_the_workflow_that_is_imported_with_it(db):
    old_id = "6F9619FF-8B86-D011-B42D-00C04FC964FF"
    file = envelope(
        Parent=chain(node("call", "startWorkflow", {"workflowNameOrId": old_id})), Child=DEFINITION
    )
    file["workflows"][1]["sourceId"] = old_id.lower()

    parent, child = (each.workflow for each in import_workflows(None, items(file)).imported)

    assert parent.latest.graph.nodes[1].config["workflowNameOrId"] == str(child.pk)


@needs_samples
def test_every_sample_workflow_arrives_whole_apart_from_the_ids_that_the_report_lists(db):
    for path in sorted(set(FOLDER.glob("*.json")) - {FOLDER / "expected.json"}):
        found = read_file(path)

        result = import_workflows(None, found)

        dropped = [why for entry in result.report.record.entries for why in entry.dropped]
        assert (len(result.imported), dropped) == (len(found), []), path
        for each in result.imported:
            expected = json.dumps(each.item.raw["definition"])
            for dependency in result.report.record.dependencies:
                expected = expected.replace(f'Id": "{dependency.wanted.id}"', f'Id": "{PLACEHOLDER}"')
            assert each.workflow.latest.definition == json.loads(expected), path
            assert each.workflow.description == each.item.raw.get("description", ""), path
