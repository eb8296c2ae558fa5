"""Activities for tests. Real worker processes load this module through the plug-in entry point."""

import os
import signal
from pathlib import Path

from executions.activities.contract import Activity, Done
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig


@catalog.register
class Mark(Activity):
    """Appends a line to a file: an effect that a test can count. Then waits until `gate` exists."""

    name = "mark"

    class Config(NodeConfig):
        file: str
        line: str
        gate: str = ""
        harmless: bool = False

    def reads_only(self, config):
        return config.harmless

    def run(self, config, step):
        with open(config.file, "a") as file:
            file.write(config.line + "\n")
        while config.gate and not Path(config.gate).exists():
            step.stop.wait(0.02)
            step.stop.check()
        return Done(config.line)


@catalog.register
class Crash(Activity):
    """Takes its worker down, as running out of memory would."""

    name = "crash"

    def reads_only(self, config):
        return True

    def run(self, config, step):
        os.kill(os.getpid(), signal.SIGKILL)
