import json
import uuid

import pytest

from tests.support.api import problem, stored_workflow
from tests.support.definitions import chain, envelope, graph, trigger
from workflows.models import Workflow


def test_good_workflows_arrive_and_bad_ones_are_listed(api):
    stored_workflow("Taken")

    body = api.post("/workflows/import", envelope(Taken=chain(), Bad=graph([trigger()], "start>gone"))).json()

    imported = Workflow.objects.get(is_enabled=False)
    assert body["created"] == 1
    assert body["workflows"] == [
        {"id": str(imported.pk), "name": "Taken (Imported 2)", "originalName": "Taken"}
    ]
    assert [error.split(": ")[0] for error in body["errors"]] == ["workflows[1] (Bad)"]


@pytest.mark.parametrize(
    ("encoding", "content_type"),
    [
        ("utf-8-sig", "application/json"),
        ("utf-16", "application/json; charset=utf-16"),
        ("utf-16-be", "application/octet-stream"),
        ("utf-8", "application/x-www-form-urlencoded"),
    ],
)
def test_a_file_is_read_in_its_own_encoding(api, encoding, content_type):
    content = json.dumps(envelope(Büro=chain()), ensure_ascii=False).encode(encoding)

    body = api.post("/workflows/import", content, content_type=content_type).json()

    assert body["workflows"][0]["name"] == "Büro"


def test_a_bare_definition_is_named_by_the_query(api):
    content = json.dumps(chain()).encode("utf-16")

    response = api.post("/workflows/import?name=Bare", content, content_type="text/plain; charset=utf-16")

    assert response.json()["workflows"][0]["name"] == "Bare"


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"", "empty"),
        (b'{"workflows":\n[', "line 2"),
        (b'{"name": "B\xfcro"}', "UTF-8"),
        (b'{"exportVersion": 2, "workflows": []}', "exportVersion"),
    ],
)
def test_an_unreadable_file_is_400(api, content, named):
    assert named in problem(api.post("/workflows/import", content), 400)["detail"]


def test_an_unknown_folder_imports_nothing(api):
    problem(api.post(f"/workflows/import?folderId={uuid.uuid4()}", envelope(A=chain())), 400)

    assert not Workflow.objects.exists()
