"""Carrying on from a failed run with another version."""

import pytest

from executions.models import Execution
from executions.retrying.verbs import retry
from nodepilot.core.errors import Conflict, Forbidden, Refusal
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, set_global
from tests.support.scripted import act
from workflows.verbs import editing, locking
from workflows.verbs.editing import Draft
from workflows.verbs.grants import grant


def do(id, text=None, **config):
    return act(id, text=text or id, **config)


def row(*nodes):
    """Each step runs only after the one before it has succeeded."""
    definition = chain(*nodes)
    for each in definition["edges"]:
        each["data"]["condition"] = f"{each['source']}.success"
    return definition


def loop(items, *body, **config):
    inline = row(*body)
    inline = {"nodes": inline["nodes"][1:], "edges": inline["edges"][1:]}
    return node("each", "forEach", {"items": items, "inline": inline, **config})


def call(**config):
    return node("call", "startWorkflow", {"workflowNameOrId": "Child", **config})


def fates(plan):
    return {(x.place, x.name): (x.fate, x.change) for x in plan.steps if x.node_id != "start"}


CHARGE, TYPO, SHIP = do("charge"), do("ship", "typo"), do("ship")
CHARGE_ITEM, SHIP_ITEM = do("charge", "charge {{manual.item}}"), do("ship", "ship {{manual.item}}")


def test_what_succeeded_is_kept_by_its_id_though_edited_and_behind_a_new_step(shop):
    shop.fail(row(CHARGE, do("gone"), TYPO, do("confirm")))
    fixed = row(do("check"), do("charge", "twice"), SHIP, do("confirm", "confirm {{charge.output}}"))
    fixed["nodes"].reverse()
    shop.fix(fixed)

    assert fates(shop.plan()) == {
        ("", "check"): ("runs", "added"),
        ("", "charge"): ("kept", "edited"),
        ("", "ship"): ("runs", "edited"),
        ("", "confirm"): ("runs", "edited"),
        ("", "gone"): ("removed", ""),
    }
    assert shop.carry_on() == ["check", "ship", "confirm charge"]
    assert (shop.last.status, shop.last["charge"].input_json) == ("Succeeded", '{"text":"charge"}')


def test_an_effect_is_remembered_while_an_edge_or_a_version_passes_it_by(shop):
    shop.fail(row(CHARGE, TYPO))
    closed = edge("start", "charge", compare("a", "==", "b"))
    assert shop.carry_on(graph([trigger(), CHARGE, TYPO], closed, "start>ship")) == []
    assert shop.carry_on(row(do("charge", "look", looks=True), TYPO)) == ["look"]

    assert shop.carry_on(row(CHARGE, do("ship", "ship {{charge.output}}"))) == ["ship charge"]


def test_a_changed_decision_is_made_again(shop):
    def routed(case):
        decision = node("way", "decision", {"defaultCaseName": case})
        ways = (edge("way", id, compare(output_of("way", param="case"), "==", id)) for id in ("ship", "mail"))
        return graph([trigger(), CHARGE, decision, TYPO, do("mail")], "start>charge>way", *ways)

    shop.fail(routed("ship"))

    assert shop.carry_on(routed("mail")) == ["mail"]


def test_a_step_that_only_read_has_its_effect_once_it_is_given_one(shop):
    shop.fail(row(do("charge", looks=True), TYPO))

    assert shop.carry_on(row(CHARGE, SHIP)) == ["charge", "ship"]


def test_an_effect_that_was_done_in_part_is_not_repeated(shop):
    shop.fail(row(do("mail", "half"), TYPO))

    assert shop.carry_on(row(do("mail", "half"), SHIP)) == ["ship"]
    assert shop.last.execution.outcome == "partial"


def test_what_was_read_is_brought_up_to_date_unless_an_effect_was_built_on_it(shop):
    price, stock = do("price", looks=True), do("stock", looks=True)
    shop.fail(row(price, CHARGE, stock, TYPO))

    assert shop.carry_on(row(do("refill"), price, CHARGE, stock, SHIP)) == ["refill", "stock", "ship"]


def test_a_transform_is_worked_out_again_only_if_what_it_reads_has_changed(shop):
    def flow(address, last):
        stamp = node("stamp", "transform", {"expression": "charge.output & $millis()"})
        label = node("label", "transform", {"expression": "address.output"})
        return row(CHARGE, stamp, do("address", address, looks=True), label, last)

    shop.fail(flow("old", TYPO))
    stamp = shop.last["stamp"].output

    assert shop.carry_on(flow("new", do("ship", "{{label.output}} {{stamp.output}}"))) == [
        "new",
        f"new {stamp}",
    ]


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        (
            [node("charge", "restApi", {"url": "http://127.0.0.1:1", "method": "POST"})],
            "now of the type restApi",
        ),
        ([do("pasted", "charge")], "would be done twice"),
        ([loop("a", do("charge", "edited"))], "would be done twice"),
        ([do("Charge", "edited")], "would be done twice"),
    ],
    ids=["retyped", "cut and pasted", "moved into a loop", "in another case"],
)
def test_an_effect_that_cannot_be_told_from_a_new_step_stops_the_retry(shop, steps, why):
    shop.fail(row(CHARGE, TYPO))

    with pytest.raises(Conflict, match=why):
        shop.carry_on(row(*steps, SHIP))

    assert shop.carry_on(row(CHARGE, SHIP)) == ["ship"]


def test_an_effect_that_was_moved_out_of_a_finished_loop_stops_the_retry(shop):
    shop.fail(row(loop("a", do("pack"), CHARGE), TYPO))

    with pytest.raises(Conflict, match="would be done twice"):
        shop.carry_on(row(loop("a", do("pack")), CHARGE, SHIP))


def test_a_fix_in_a_body_reaches_only_the_items_that_have_not_finished(shop):
    shop.fail(row(loop("a\ntypo\nc", do("charge", "charge {{manual.index}}"), SHIP_ITEM)))
    body = do("charge", "charge {{manual.index}}"), do("post", "post {{manual.index}}")
    shop.fix(row(do("new"), loop("a\ntypo\nc", *body)))

    assert fates(shop.plan()).items() >= {
        (("each", "Finished items and calls"), ("kept", "")),
        (("each", "charge"), ("kept", "")),
        (("each", "post"), ("runs", "added")),
    }
    assert shop.carry_on() == ["new", "post 1", "charge 2", "post 2"]
    assert shop.last["each"].params["succeeded"] == 3


def test_items_are_known_by_their_value_wherever_they_stand(shop):
    shop.fail(row(loop("a\na\nb\ntypo\nc", CHARGE_ITEM)))

    assert shop.carry_on(row(loop("b\nc\na\ntypo\na\na", CHARGE_ITEM))) == ["charge c"]
    assert shop.carry_on(row(loop("c\nb\na\na\na\nd", CHARGE_ITEM))) == ["charge a", "charge d"]


def test_items_that_come_back_in_another_form_are_not_charged_again(shop):
    shop.fail(row(loop("a\ntypo\nc", CHARGE, SHIP_ITEM)))

    assert shop.carry_on(row(loop("a\nb\nc", CHARGE, SHIP_ITEM))) == []
    assert "The items are not what they were" in shop.last["each"].error
    assert shop.carry_on(row(loop("a\nc", CHARGE, SHIP_ITEM))) == ["charge", "ship c"]


def test_a_second_attempt_of_a_loop_in_a_retry_repeats_no_item_either(shop):
    shop.fail(row(loop("a\ntypo", CHARGE_ITEM)))
    twice = {"maxAttempts": 2, "initialDelayMs": 0}

    assert shop.carry_on(row(loop("a\nb\ntypo", CHARGE_ITEM, retry=twice))) == ["charge b"]


def test_a_fix_in_the_called_workflow_keeps_what_its_run_had_done(shop, make_user):
    def child(last):
        return row(trigger(to=""), CHARGE, last)

    callee, runner = publish(child(TYPO), "Child"), make_user(None)
    shop.fail(row(call(parameters={"to": "old"})))
    shop.fix(row(do("new"), call(parameters={"to": "Ada"})))
    grant(None, shop.workflow, runner, "run")
    seen = shop.plan().digest
    shop.fix(child(do("ship", "ship {{start.param.to}}")), callee)

    assert fates(shop.plan())["call", "ship"] == ("runs", "edited")
    assert [place for place, _ in fates(shop.plan(runner))] == ["", ""]
    with pytest.raises(Conflict, match="changed since the preview"):
        shop.carry_on(expected_plan=seen)
    assert shop.carry_on(expected_plan=shop.plan().digest) == ["new", "ship Ada"]


def test_a_child_run_that_was_retried_by_itself_is_not_repeated_by_its_parent(shop):
    callee = publish(row(CHARGE, TYPO), "Child")
    child = shop.fail(row(call(), do("confirm", "{{call.param.ok}}"))).children.get()
    shop.fix(row(CHARGE, SHIP, node("end", "returnData", {"data": {"ok": "shipped"}})), callee)
    finish(retry(None, child, from_failed=True, version="latest"))

    assert shop.carry_on() == ["shipped"]


def test_an_unknown_outcome_is_repeated_only_when_somebody_says_so(shop):
    shop.fail(row(loop("lost", CHARGE_ITEM)))
    shop.fix(row(do("first", "typo"), loop("lost", CHARGE)))
    shop.carry_on(repeat_unknown=True)

    with pytest.raises(Conflict, match="outcome of 'charge' is unknown"):
        shop.carry_on(row(loop("lost", CHARGE)))

    assert shop.carry_on(repeat_unknown=True) == ["charge"]


def test_a_once_key_settles_an_unknown_outcome_itself(shop):
    shop.fail(row(do("charge", "lost", once={"key": "k"})))

    assert shop.carry_on(row(do("charge", once={"key": "k"})), repeat_unknown=False) == []
    assert "may have had its effect" in shop.last["charge"].error


def test_a_run_whose_retry_from_the_start_got_further_is_not_carried_on(shop):
    failed = shop.fail(row(CHARGE, TYPO))
    finish(retry(None, failed))
    assert shop.plan().obstacles == []
    shop.fix(row(CHARGE, SHIP))
    finish(retry(None, failed))

    with pytest.raises(Conflict, match="from the start"):
        shop.carry_on()


def test_kept_secrets_stay_whole_and_masked(shop):
    set_global("card", "4111-secret", secret=True)
    start = node("start", "manualTrigger", {"parameters": [{"name": "pin", "type": "secret"}]})
    shop.fail(
        row(start, do("charge", "{{globals.card}}"), do("code", "abc-123", sensitive=True), TYPO), pin="9876"
    )
    set_global("card", "another", secret=True)
    rest = CHARGE, do("code"), do("ship", "{{charge.output}} {{code.output}} {{manual.pin}}")
    with pytest.raises(Conflict, match="'pin' was a secret"):
        shop.carry_on(row(trigger(pin=""), *rest))

    assert shop.carry_on(row(start, *rest)) == ["4111-secret abc-123 9876"]
    assert (shop.last["ship"].output, shop.last.execution.inputs_json) == ("*** *** ***", '{"pin":"***"}')


def test_inputs_keep_their_values_and_must_fit_the_new_version(shop):
    shop.fail(row(trigger(who="", amount="10"), CHARGE, TYPO), who="Ada")
    with pytest.raises(Refusal, match="'who' is not among"):
        shop.carry_on(row(trigger(name="", amount="10"), CHARGE, SHIP))
    ship = do("ship", "{{start.param.who}} {{manual.amount}} {{start.param.by}}")

    assert shop.carry_on(row(trigger(who="", amount="99", by="air"), CHARGE, ship)) == ["Ada 10 air"]


def test_a_renamed_input_does_not_change_its_default_halfway(shop):
    shop.fail(row(trigger(env="test"), CHARGE, TYPO))
    ship = do("ship", "{{manual.stage}}")

    with pytest.raises(Conflict, match="'env' is gone"):
        shop.carry_on(row(trigger(stage="prod"), CHARGE, ship))

    assert shop.carry_on(row(trigger(stage="test"), CHARGE, ship)) == ["test"]


def test_the_draft_takes_its_lock_and_its_results_never_borrow_the_publishers_rights(shop, make_user):
    failed, editor, runner = shop.fail(row(CHARGE, TYPO)), make_user(None, "ed"), make_user(None)
    grant(None, shop.workflow, editor, "edit")
    grant(None, shop.workflow, runner, "run")
    with pytest.raises(Forbidden):
        retry(runner, failed, from_failed=True, version="draft")
    with pytest.raises(Refusal, match="Lock the workflow"):
        retry(editor, failed, from_failed=True, version="draft")
    locking.lock(editor, shop.workflow)
    editing.save(editor, shop.workflow, Draft("Test", row(CHARGE, SHIP, do("last", "typo"))))
    draft = finish(retry(editor, failed, from_failed=True, version="draft")).execution
    locking.unlock(editor, shop.workflow)
    shop.fix(row(CHARGE, SHIP, node("script", "runScript", {"script": "1"})))

    assert (draft.mode, shop.calls) == (Execution.Mode.DRAFT, ["charge", "ship"])
    for actor, why in ((runner, "from a draft"), (editor, "on the server itself")):
        with pytest.raises(Forbidden, match=why):
            retry(actor, draft, from_failed=True, version="latest")


def test_a_skipped_retry_is_no_second_way_to_carry_on(shop):
    failed = shop.fail(row(CHARGE, TYPO))
    skipped = Execution.objects.create(
        workflow=failed.workflow, version=failed.version, status="Skipped", resumes=failed, family=failed.pk
    )

    with pytest.raises(Refusal, match="was skipped"):
        retry(None, skipped, from_failed=True)
    assert shop.carry_on(row(CHARGE, SHIP)) == ["ship"]
