"""Zeros and booleans that were stored as text take the right branch in a script."""

from importlib import import_module

from django.apps import apps

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.powershell.pool import close_pool
from executions.retrying.verbs import retry
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, set_global

DECIDE = """
$taken = @(if ($n) { 'zero' }; if ({{query.param.result}}) { 'query' }
    foreach ($row in {{each.json}}) { if ($row.ok -or $row.left) { 'loop' } })
$texts = ($prefix + '171'), $zip, $word
$null = {{globals.ready}}
"""


def test_a_run_carries_on_with_them_typed(transactional_db):
    returned = node("item", "returnData", {"data": {"ok": "False", "left": "0"}})
    workflow = publish(
        chain(
            node("look", "runScript", {"script": "$n = '0'; $prefix = '0'; $zip = '007'; $word = 'false'"}),
            node("query", "jsonQuery", {"source": "inline", "content": '{"a": "false"}', "jsonPath": "$.a"}),
            node("each", "forEach", {"items": "a", "inline": chain(returned)}),
            node("decide", "runScript", {"script": DECIDE}),
        )
    )
    with driving():
        failed = finish(verbs.start(None, workflow))
        assert "globals.ready" in failed["decide"].error
        import_module("executions.migrations.0015_zero_and_false").type_results(apps, None)
        set_global("ready", "yes")
        decided = finish(retry(None, failed.execution, from_failed=True))["decide"].params
    close_pool()

    assert (decided["taken"], decided["texts"]) == ([], ["0171", "007", "false"])
    assert failed.execution.children.get().return_json == '{"ok":false,"left":0}'
