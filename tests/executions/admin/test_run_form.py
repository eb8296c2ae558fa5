import json

import pytest

from executions.models import Execution
from tests.support.admin import find, form_values, make_workflow, run_url, text_of, workflow_url
from tests.support.definitions import chain, node, trigger
from workflows.verbs import editing, publishing


def asking_for(*parameters, **config):
    start = node("start", "manualTrigger", {"parameters": list(parameters), **config})
    return make_workflow(definition=chain(start))


def submit(client, workflow, **changes):
    url = workflow_url("run", workflow)
    entered = {
        key if key in ("extra", "timeout") else f"input-{key}": value for key, value in changes.items()
    }
    return client.post(url, form_values(client.get(url)) | entered)


def inputs():
    return json.loads(Execution.objects.get().inputs_json)


def test_the_form_shows_the_triggers_texts(operator):
    workflow = asking_for(
        {"name": "host", "description": "Which server"}, title="Restart", description="Careful"
    )

    text = text_of(operator.get(workflow_url("run", workflow)))

    assert "Restart Careful host Which server" in text


def test_defaults_of_every_type_start_a_run_and_lead_to_its_page(operator):
    workflow = asking_for(
        {"name": "host", "default": "web01"},
        {"name": "count", "type": "number", "default": "1.50"},
        {"name": "force", "type": "boolean", "default": "true"},
        {"name": "quiet", "type": "boolean", "required": True},
        {"name": "stage", "type": "select", "options": ["test", "prod"], "default": "prod"},
        {"name": "hosts", "type": "json", "default": ["a", {"b": None}]},
        {"name": "note"},
    )

    response = submit(operator, workflow)

    assert response.url == run_url("change", Execution.objects.get(started_by=operator.user))
    assert inputs() == {
        "host": "web01",
        "count": 1.5,
        "force": True,
        "quiet": False,
        "hosts": ["a", {"b": None}],
        "stage": "prod",
        "note": "",
    }


def test_the_form_comes_from_the_published_version(operator):
    workflow = asking_for({"name": "old"})
    editing.save(None, workflow, editing.Draft("Backup", chain(trigger(new="1"))))

    submit(operator, workflow)

    assert list(inputs()) == ["old"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"host": ""}, "This field is required"),
        ({"count": "many"}, "must be a number"),
        ({"extra": "hots=a"}, "The input 'hots' is not among"),
        ({"extra": "a=1\r\nnonsense"}, "Line 2 is not NAME=VALUE"),
        ({"extra": "HOST=other"}, "Line 1 gives 'HOST' a second value"),
        ({"extra": "__depth=1"}, "which is reserved"),
        ({"timeout": "0"}, "greater than or equal to 1"),
    ],
)
def test_bad_input_is_explained_and_starts_nothing(operator, changes, message):
    workflow = asking_for(
        {"name": "host", "required": True, "default": "a"}, {"name": "count", "type": "number"}
    )

    assert message in text_of(submit(operator, workflow, **changes))
    assert not Execution.objects.exists()


def test_extra_lines_and_timeout_reach_the_run(operator):
    submit(operator, asking_for(), extra="a=1\r\n\r\nquery = x=y", timeout=30)

    assert inputs() == {"a": "1", "query": " x=y"}
    assert Execution.objects.get().timeout_seconds == 30


@pytest.mark.parametrize(("name", "kind"), [("apiKey", "string"), ("pin", "secret")])
def test_a_secret_is_typed_hidden_and_never_sent_back(operator, name, kind):
    workflow = asking_for({"name": name, "type": kind, "default": "stored-default"})

    shown = operator.get(workflow_url("run", workflow))
    refused = submit(operator, workflow, timeout="0", **{name: "just-typed"})

    assert find(shown, f"//input[@name='input-{name}']/@type") == ["password"]
    assert "stored-default" not in shown.text
    assert "just-typed" not in refused.text
    assert "Enter the secret again." in text_of(refused)


def test_a_blank_secret_leaves_its_default_in_force(operator):
    submit(operator, asking_for({"name": "password", "default": "stored-default", "required": True}))

    assert inputs() == {}


def test_a_disabled_workflow_has_no_form(operator):
    response = operator.get(workflow_url("run", make_workflow(enabled=False)), follow=True)

    assert "cannot run until it is published and enabled" in text_of(response)


def test_input_is_kept_if_the_workflow_was_disabled_meanwhile(operator):
    workflow = asking_for({"name": "host"})
    publishing.disable(None, workflow)

    response = operator.post(workflow_url("run", workflow), {"input-host": "web01"})

    assert "is disabled" in text_of(response)
    assert form_values(response)["input-host"] == "web01"
