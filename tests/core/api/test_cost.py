"""Lists must not slow down as history piles up. SQLite counts its instructions, so no clock is needed."""

from datetime import UTC, datetime

import pytest
from django.db import connection

from executions.models import Execution, Step
from tests.support.api import Api, stored_run, stored_step, stored_workflow

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite counts its instructions")

OLD_RUNS = 1000


def instructions_for(api, path):
    ticks = []
    connection.connection.set_progress_handler(lambda: ticks.append(1), 1)
    try:
        assert api.get(path).status_code == 200
    finally:
        connection.connection.set_progress_handler(None, 1)
    return len(ticks)


@pytest.mark.parametrize(
    "path", ["/workflows", "/workflows/paged", "/executions?pageSize=20", "/executions?activeOnly=true"]
)
def test_old_runs_and_their_steps_are_not_read(make_user, path):
    api, workflow = Api(make_user("Viewer")), stored_workflow()
    for _ in range(25):
        stored_step(stored_run(workflow, "Running"), "a", "Failed")
    api.get(path)
    before = instructions_for(api, path)
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    old = Execution.objects.bulk_create(
        Execution(workflow=workflow, version=workflow.latest, status="Failed", created_at=long_ago)
        for _ in range(OLD_RUNS)
    )
    Step.objects.bulk_create(Step(execution=run, position=0, status="Failed") for run in old)

    # Reading a row takes several instructions.
    assert instructions_for(api, path) - before < OLD_RUNS
