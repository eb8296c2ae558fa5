"""Runs definitions on the real engine, in the test's process. Needs `transactional_db`."""

import json
import time
from dataclasses import dataclass

from executions import verbs
from executions.cluster.inline import driving
from executions.models import Execution, Step
from workflows.definition.catalog import Catalog, catalog
from workflows.models import GlobalVariable, Workflow, WorkflowVersion
from workflows.resources.globals.verbs import save_global
from workflows.verbs.editing import Draft, create
from workflows.verbs.publishing import enable


def wait_until(condition, seconds=60, what=None, pause=0.03):
    """Returns the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(pause)
    return value


def publish(definition, name="Test", *, checked=True):
    """With `checked=False`, what validation would refuse goes live, as if an older release had stored it."""
    workflow = create(None, Draft(name, definition if checked else {"nodes": []}))
    enable(None, workflow)
    if not checked:
        WorkflowVersion.objects.filter(workflow=workflow).update(definition_json=json.dumps(definition))
    return Workflow.objects.get(pk=workflow.pk)


def set_global(name, value, *, secret=False):
    variable = GlobalVariable.objects.filter(name=name).first() or GlobalVariable(name=name)
    variable.is_secret = secret
    save_global(None, variable, value)


def with_types(*activities):
    return Catalog([*catalog.values(), *activities])


@dataclass
class Finished:
    """`finished["a"]` is a Step row, with `.params` parsed."""

    execution: Execution
    steps: dict[str, Step]

    def __getitem__(self, node_id):
        return self.steps[node_id]

    @property
    def status(self):
        return self.execution.status

    @property
    def statuses(self):
        return {node_id: step.status for node_id, step in self.steps.items()}

    @property
    def returned(self):
        return json.loads(self.execution.return_json or "null")


def read(execution):
    steps = {step.node_id: step for step in Step.objects.filter(execution=execution)}
    for step in steps.values():
        step.params = json.loads(step.params_json or "{}")
    return Finished(Execution.objects.get(pk=execution.pk), steps)


def finish(execution):
    wait_until(lambda: not Execution.objects.live().filter(pk=execution.pk).exists(), what="the run to end")
    return read(execution)


def step_reaches(execution, node_id, **fields):
    steps = Step.objects.filter(execution=execution, node_id=node_id, **fields)
    return wait_until(steps.first, what=f"step {node_id} to have {fields}")


def run(definition, parameters=None, *, checked=True, types=(), timeout_seconds=None):
    """Publish, start and wait for the end. `types` are extra Activity instances."""
    workflow = publish(definition, checked=checked and not types)
    with driving(with_types(*types)):
        return finish(verbs.start(None, workflow, parameters, timeout_seconds=timeout_seconds))
