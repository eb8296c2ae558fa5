"""Runs that are left waiting, for a later release to finish. It uses only what the first release had."""

from executions import verbs
from executions.cluster.inline import driving
from executions.models import Step
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, set_global, step_reaches, wait_until

SECRET = "a secret of an earlier release"
WAIT_SECONDS = 3600


def leave_runs_waiting(**more_loops):
    """One run has ended, one waits in a delay, and one in a forEach whose second item waits."""
    set_global("token", SECRET, secret=True)
    wait = node("wait", "delay", {"seconds": "{{manual.item}}"})
    before = node("before", "log", {"message": "{{globals.token}}"})
    after = node("after", "returnData", {"data": {"waited": "{{manual.item}}", "said": "{{manual.said}}"}})
    waiter = publish(chain(trigger(item="0", said=""), before, wait, after), "Wait")
    loop = {"items": f"[0, {WAIT_SECONDS}, 0]", "timeoutSecondsPerItem": 0}
    bodies = {"Loop": {"childWorkflowNameOrId": "Wait"}, **more_loops}
    loops = [
        publish(chain(node("each", "forEach", loop | body), node("after")), name)
        for name, body in bodies.items()
    ]
    with driving():
        ended = finish(verbs.start(None, waiter)).execution
        # The secret is stored sealed, and must still be whole after the wait.
        step_reaches(
            verbs.start(None, waiter, {"item": WAIT_SECONDS, "said": SECRET}), "wait", wake_at__isnull=False
        )
        for workflow in loops:
            verbs.start(None, workflow)
        waiting = Step.objects.filter(node_id="wait", wake_at__isnull=False)
        wait_until(lambda: waiting.count() == 1 + len(loops))
    return ended


def leave_cleanup_waiting():
    """Its inputs and a script's variables were stored before a delay, and are read after it."""
    inputs = [{"name": "dryRun", "type": "boolean", "default": "true"}, {"name": "count", "type": "number"}]
    decide = "$did = if ($dryRun) { 'kept' } else { 'deleted' }; $many = $count -gt 10"
    data = {name: f"{{{{decide.param.{name}}}}}" for name in ("did", "many")}
    nodes = [
        node("start", "manualTrigger", {"parameters": inputs}),
        node("look", "runScript", {"script": "$found = $true; $room = '007'; $free = 9"}),
        node("wait", "delay", {"seconds": WAIT_SECONDS}),
        node("decide", "runScript", {"script": decide}),
        node("roomy"),
        node("end", "returnData", {"data": data | {"room": "{{look.param.room}}"}}),
    ]
    definition = graph(
        nodes,
        "start>look>wait",
        edge("wait", "decide", compare(output_of("look", param="found"), "isTrue")),
        edge("wait", "roomy", compare(output_of("look", param="free"), ">", "10")),
        "decide>end",
    )
    with driving():
        run = verbs.start(None, publish(definition, "Cleanup"), {"dryRun": "false", "count": "9"})
        step_reaches(run, "wait", wake_at__isnull=False)
