"""Runs real watchers on threads of the test's process. Needs `transactional_db`."""

import json
import threading

from executions.models import Execution
from tests.support.definitions import chain, node
from tests.support.engine import publish, wait_until
from triggers.models.sources import TriggerSource, WatcherLease
from triggers.watching.watcher import Watcher


class Watchers:
    def __init__(self):
        self._running = []

    def start(self, cluster="default"):
        """Returns the function that stops it, once it leads or stands by."""
        before = set(WatcherLease.objects.values_list("pk", flat=True))
        stopping = threading.Event()
        watcher = Watcher(cluster)
        thread = threading.Thread(target=watcher.watch, args=(stopping.is_set,), daemon=True)
        thread.start()
        wait_until(WatcherLease.objects.exclude(pk__in=before).exists, what="the watcher's lease")
        if not before:
            wait_until(lambda: watcher._sources, what="the watcher to lead")

        def stop():
            stopping.set()
            thread.join(60)

        self._running.append(stop)
        return stop

    def close(self):
        for stop in reversed(self._running):
            stop()


def watched(type, config, name="Test", **data):
    """Publishes a workflow with this one trigger, and returns its source."""
    workflow = publish(chain(node("start", type, config, **data), node("after")), name)
    return TriggerSource.objects.get(workflow=workflow)


def reaches(source, **columns):
    rows = TriggerSource.objects.filter(pk=source.pk, **columns)
    return wait_until(rows.first, what=f"the source to have {columns}")


def inputs_of(source, least=0):
    """The inputs of its runs, oldest first, once there are that many."""
    runs = Execution.objects.filter(workflow=source.workflow_id).order_by("created_at")
    wait_until(lambda: runs.count() >= least, what=f"{least} run(s)")
    return [json.loads(each) for each in runs.values_list("inputs_json", flat=True)]
