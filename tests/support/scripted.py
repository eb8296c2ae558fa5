"""An activity whose behaviour a test supplies, and a clock that a test can wind forward."""

from dataclasses import fields, make_dataclass
from datetime import timedelta

from django.utils import timezone

from executions.activities.contract import Activity, Done, Failed, StepContext
from tests.support.definitions import node
from workflows.definition.config import NodeConfig


class Scripted(Activity):
    """Runs `behaviours[node id](config, step)`. Without one, it echoes `text`, or fails with `fail`."""

    name = "scripted"
    has_open_outputs = True

    class Config(NodeConfig):
        text: str = ""
        fail: str = ""

    def __init__(self, **behaviours):
        self.behaviours = behaviours
        self.calls = []

    def run(self, config, step):
        self.calls.append((step.node.id, config.text))
        if step.node.id in self.behaviours:
            return self.behaviours[step.node.id](config, step)
        return Failed(config.fail) if config.fail else Done(config.text, {"text": config.text})

    def texts(self, node_id):
        return [text for called, text in self.calls if called == node_id]


def act(id, **config):
    return node(id, "scripted", config)


def until_stopped(config, step):
    step.stop.wait()
    step.stop.check()


def fake_step(**given):
    """A step's context without an engine. The fields that are not given are None."""
    values = dict.fromkeys(each.name for each in fields(StepContext)) | given
    return make_dataclass("FakeStep", values)(**values)


class Clock:
    def __init__(self):
        self.ahead = timedelta()

    def __call__(self):
        return timezone.now() + self.ahead

    def skip(self, seconds):
        self.ahead += timedelta(seconds=seconds)
