"""Lists must not slow down as history piles up. The databases count their work, so no clock is needed."""

from datetime import UTC, datetime

import pytest
from django.db import connection

from executions.models import Execution, Step
from tests.support.api import Api, stored_run, stored_step, stored_workflow

pytestmark = pytest.mark.postgresql

OLD_RUNS = 3000


def sqlite_instructions(request):
    ticks = []
    connection.connection.set_progress_handler(lambda: ticks.append(1), 1)
    try:
        request()
    finally:
        connection.connection.set_progress_handler(None, 1)
    return len(ticks)


def postgresql_rows(request):
    def rows_read():
        cursor.execute("SELECT SUM(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables")
        return cursor.fetchone()[0]

    with connection.cursor() as cursor:
        # A table this small is cheapest read whole, unless earlier tests left dead rows in it.
        # With pages free, the planner reads as few rows as the indexes allow, as it would in a large one.
        cursor.execute("SET LOCAL seq_page_cost = 0; SET LOCAL random_page_cost = 0")
        cursor.execute("ANALYZE executions_execution, executions_step, workflows_workflow")
        before = rows_read()
        request()
        return rows_read() - before


def work_for(api, path):
    def request():
        assert api.get(path).status_code == 200

    return (sqlite_instructions if connection.vendor == "sqlite" else postgresql_rows)(request)


@pytest.mark.parametrize("path", ["/workflows", "/workflows/paged", "/executions?activeOnly=true"])
def test_old_runs_and_their_steps_are_not_read(make_user, path):
    api, workflow = Api(make_user("Viewer")), stored_workflow()
    stored_workflow("Never run")
    for _ in range(25):
        stored_step(stored_run(workflow, "Running"), "a", "Failed")
    api.get(path)
    before = work_for(api, path)
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    old = Execution.objects.bulk_create(
        Execution(workflow=workflow, version=workflow.latest, status="Failed", created_at=long_ago)
        for _ in range(OLD_RUNS)
    )
    Step.objects.bulk_create(Step(execution=run, position=0, status="Failed") for run in old)

    assert work_for(api, path) - before < OLD_RUNS
