"""Many clients at once, against real web and worker processes."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.support.definitions import chain, node
from tests.support.passes import full, on_postgresql_unless_all
from tests.support.racing import all_at_once


@pytest.mark.parametrize("on_limit", [pytest.param("queue", marks=on_postgresql_unless_all), full("skip")])
def test_100_concurrent_starts_on_two_workers_never_exceed_a_limit_of_1(installation, marks, on_limit):
    installation.serve()
    installation.start("worker").says("has started")
    workflow = installation.publish(
        chain(marks.step("enter"), node("pause", "delay", {"seconds": 0.02}), marks.step("leave"))
    )
    installation.api(
        "PUT", f"/workflows/{workflow}/concurrency-limit", {"maxConcurrentExecutions": 1, "onLimit": on_limit}
    )

    runs = all_at_once([lambda: installation.execute(workflow)] * 100)
    statuses = Counter(installation.finish(run)["status"] for run in runs)

    lines = [line.split() for line in marks.file.read_text().splitlines()]
    assert len(lines) == 2 * statuses["Succeeded"] > 0
    assert all(leave == ["leave", enter[1]] for enter, leave in list(pairwise(lines))[::2])
    assert set(statuses) == ({"Succeeded"} if on_limit == "queue" else {"Succeeded", "Skipped"})
