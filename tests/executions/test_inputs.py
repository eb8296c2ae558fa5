"""Inputs from the start of a run to its result."""

from decimal import Decimal

import pytest

from executions import verbs
from executions.api.representations import execution_with_steps
from executions.cluster.inline import driving
from executions.debugging.overrides import override, reference_named
from executions.models import Execution, Step
from executions.retrying import verbs as retrying
from nodepilot.core.errors import Refusal
from tests.support.api import Api
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, publish, run
from workflows.definition.bus import DataBus
from workflows.definition.structure import read_graph
from workflows.definition.values import StepResult, compact, parse
from workflows.verbs.editing import Draft, save
from workflows.verbs.publishing import enable

pytestmark = pytest.mark.django_db

DRY_RUN = {"name": "dryRun", "type": "boolean", "default": "true"}


def asking(*parameters):
    return node("start", "manualTrigger", {"parameters": list(parameters)})


def returns(**data):
    return node("end", "returnData", {"data": data})


def test_a_refused_start_names_every_bad_input_and_stores_no_run(make_user):
    machine = {"name": "machine", "type": "select", "options": ["web01"]}
    workflow = publish(chain(asking(machine, {"name": "ticket", "required": True}, DRY_RUN)))
    given = {"machine": "db01", "dryRun": "hunter2", "dry": True}

    response = Api(make_user("Operator")).post(f"/workflows/{workflow.pk}/execute", {"parameters": given})

    assert (response.status_code, response.json()["code"]) == (400, "invalid-inputs")
    assert set(response.json()["errors"]) == {"machine", "ticket", "dryRun", "dry"}
    assert "hunter2" not in response.text
    assert not Execution.objects.exists()


def test_undeclared_inputs_may_come_from_its_own_triggers_or_an_alert():
    hook = node("hook", "webhookTrigger", {"fieldMappings": [{"name": "id", "path": "$.id"}]})
    workflow = publish(graph([asking(DRY_RUN), hook]))

    verbs.start(None, workflow, {"id": 1, "webhookBody": "{}", "webhookQuery_a": "b"})
    verbs.start(None, workflow, {"subject": "Disk"}, triggered_by="alert:1")
    verbs.start(None, workflow, {"anything": 1}, triggered_by="webhook", trigger_node="hook")

    assert Execution.objects.count() == 3


def test_a_retry_is_checked_against_what_is_published_now():
    workflow = publish(chain(asking(DRY_RUN)))
    earlier = verbs.start(None, workflow, {"dryRun": True})
    verbs.cancel(None, earlier)
    save(None, workflow, Draft("Test", chain(asking({"name": "whatIf", "type": "boolean"}))))
    enable(None, workflow)

    with pytest.raises(Refusal, match="'dryRun' is not among"):
        retrying.retry(None, Execution.objects.get())


@pytest.mark.django_db(transaction=True)
def test_the_api_shows_exact_typed_values_beside_their_text_and_no_cut_one():
    exact = {"n": Decimal("12345678901234567.89"), "dryRun": False, "list": [2**70, None]}
    declared = asking({"name": "n", "type": "number"}, DRY_RUN, {"name": "list", "type": "json"})
    data = {name: f"{{{{start.param.{name}}}}}" for name in exact}

    finished = run(chain(declared, returns(**data, long={"text": "x" * 20_000})), exact | {"dryRun": "false"})

    shown = execution_with_steps(finished.execution.pk)
    texts = {"n": "12345678901234567.89", "dryRun": "false", "list": f"[{2**70},null]"}
    start, end = shown["steps"]
    assert shown["inputs"] == start["params"] == end["params"] == exact
    assert parse(shown["inputParametersJson"]) == parse(start["outputParametersJson"]) == texts
    assert shown["result"] == exact | {"long": {"text": "x" * 20_000}}
    assert parse(shown["returnData"]) == texts | {"long": compact(shown["result"]["long"])}
    assert end["cutParams"] == ["long"]


@pytest.mark.django_db(transaction=True)
def test_text_that_an_earlier_release_stored_gets_its_type_when_the_run_goes_on():
    workflow = publish(chain(asking(DRY_RUN), returns(a="{{manual.dryRun}}", b="{{start.param.dryRun}}")))
    execution, text = verbs.start(None, workflow), '{"dryRun":"false"}'
    Execution.objects.update(inputs_json=text)
    Step.objects.create(
        execution=execution, position=0, node_id="start", status="Succeeded", params_json=text
    )

    with driving():
        assert finish(execution).returned == {"a": False, "b": False}


def test_an_override_keeps_its_type_and_text_takes_the_type_of_what_it_replaces():
    whole = read_graph(chain(asking(DRY_RUN), node("s", "runScript", {"script": "1"}), node("end")))
    bus = DataBus(whole, results={1: StepResult(True, params={"free gb": 3, "zip": "01067"})})
    given = {"manual.dryRun": "false", "s.param['free gb']": "9", "s.param.zip": "02", "s.items": [None]}
    reader = whole.nodes[2]

    override(bus, {str(reference_named(name, whole, reader)): value for name, value in given.items()})

    assert bus.expand([f"{{{{{name}}}}}" for name in given], reader) == [False, 9, "02", [None]]
    assert [reference_named(name, whole, reader) for name in ("s.param.a.b", "s.output ?? 1")] == [None] * 2


@pytest.mark.django_db(transaction=True)
def test_what_another_trigger_supplies_is_checked_but_need_not_be_all():
    declared = asking(DRY_RUN, {"name": "why", "required": True, "default": ""})
    nodes = [declared, node("hook", "webhookTrigger"), returns(a="{{manual.dryRun}}")]
    workflow = publish(graph(nodes, "start>end", "hook>end"), checked=False)

    with driving():
        off, blank, wrong = (
            finish(verbs.start(None, workflow, {"dryRun": text}, trigger_node="hook"))
            for text in ("off", "", "maybe")
        )

    assert (off.returned, blank.returned) == ({"a": False}, {"a": True})
    assert (wrong.status, wrong["end"].status) == ("Failed", "Skipped")
    assert wrong.execution.error_message == "The input 'dryRun' must be true or false."
