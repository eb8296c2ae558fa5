"""Steps that hold their run in its slot, for a driver in the test's process."""

import threading

from executions.activities.contract import Activity, Done
from tests.support.definitions import chain, node
from tests.support.engine import publish


class Gate(Activity):
    """Only reads, and lasts until it is opened."""

    name = "gate"

    def __init__(self):
        self.opened, self.entered = threading.Event(), []

    def reads_only(self, config):
        return True

    def run(self, config, step):
        self.entered.append(step.run_id)
        while not self.opened.wait(0.05):
            step.stop.check()
        return Done()


class Opener(Activity):
    """Its effect is to open the gate."""

    name = "opener"

    def __init__(self, gate):
        self._gate = gate

    def run(self, config, step):
        self._gate.opened.set()
        return Done()


def gated(name):
    return publish(chain(node("hold", "gate")), name, checked=False)
