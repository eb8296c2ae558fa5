"""Large results and inputs, and a write to very many runs at once."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.support.definitions import chain, edge, graph, node, trigger
from tests.support.engine import wait_until
from tests.support.http import Answer
from tests.support.loads import load

_MIB = 1024 * 1024


def _get(site, name, mib):
    """A step that fetches about this much JSON, in records of a kilobyte."""
    rows = [{"id": number, "name": f"host{number}", "note": "x" * 980} for number in range(int(mib * 1024))]
    answer = Answer(200, json.dumps(rows).encode(), {"Content-Type": "application/json"})
    return node(name, "restApi", {"url": site.server.on(f"/{mib}-mib", answer)})


def _side_by_side(*nodes, after=None):
    first = [trigger(), *([after] if after else [])]
    edges = [edge(first[-1]["id"], each["id"]) for each in nodes]
    return graph([*first, *nodes], *edges, *([edge("start", after["id"])] if after else []))


def _loop(name, items, *steps, **config):
    body = graph(list(steps))
    return node(name, "forEach", {"items": list(range(items)), "inline": body, **config})


def _peak_megabytes(site):
    """As if all processes had had theirs at once. The kernel notes each one's, so no moment is missed."""
    total = site.megabytes()
    for process in site.process.tree():
        with suppress(OSError):
            sizes = dict(
                re.findall(r"(VmHWM|VmRSS):\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            )
            total += (int(sizes["VmHWM"]) - int(sizes["VmRSS"])) * 1024 / 1_000_000
    return total


def _endure(site, definition, runs=1):
    """The runs succeed beside a bystander and small runs, and their memory goes back. Returns the figures."""
    workflow, installation = site.publish(definition), site.installation
    site.small_run()
    idle = site.megabytes()

    def any_is_live():
        return any(not installation.api("GET", f"/executions/{run}")["completedAt"] for run in started)

    with site.bystander():
        started = [installation.execute(workflow) for _ in range(runs)]
        wait_until(lambda: site.small_run() or not any_is_live(), seconds=900, pause=site.size(0.1, 1))
    assert [installation.finish(run)["status"] for run in started] == ["Succeeded"] * runs
    if not site.is_full:
        return None
    peak = _peak_megabytes(site)
    # A driver tidies up after some seconds without a run.
    time.sleep(8)
    after = site.megabytes()
    figures = f"{idle:.0f} MB before, {peak:.0f} at the peak, {after:.0f} afterwards."
    assert peak < 1500, figures
    assert after <= idle + 100, figures
    return figures


@load("postgresql", "sqlite")
def one_value_for_many_items(site):
    read = node("read", "log", {"message": "{{manual.hosts[1].name}}"})
    loop = _loop("loop", site.size(8, 64), read, maxParallelism=64, parameters={"hosts": "{{get.json}}"})
    figures = _endure(site, chain(_get(site, "get", 1), loop))
    [(longest,)] = site.installation.sql("SELECT MAX(LENGTH(inputs_json)) FROM executions_execution")
    assert longest < _MIB / 2
    return figures


def _large_gets(site, runs):
    steps = [_get(site, f"get{number}", site.size(2.5, 15)) for number in range(site.size(2, 10))]
    return _endure(site, _side_by_side(*steps), runs)


@load("postgresql", "sqlite")
def large_results_in_two_runs(site):
    return _large_gets(site, runs=2)


@load("sqlite", "postgresql")
def large_results_in_ten_runs(site):
    return _large_gets(site, runs=site.size(1, 10))


@load("postgresql", "sqlite")
def loops_below_a_large_result(site):
    read = "{{get.json[1].name}}"
    loops = [
        _loop(f"loop{number}", site.size(2, 10), node(f"read{number}", "log", {"message": read}))
        for number in range(site.size(3, 24))
    ]
    return _endure(site, _side_by_side(*loops, after=_get(site, "get", site.size(1, 5))))


@load("sqlite", "postgresql")
def a_large_result_for_each_item(site):
    return _endure(site, chain(_loop("loop", site.size(3, 100), _get(site, "get", site.size(1, 15)))))


@load("sqlite")
def cancelling_many_runs(site):
    installation, count = site.installation, site.size(450, 10_000)
    workflow = site.publish(chain(node("wait", "delay", {"seconds": 3600})))
    parked = installation.execute(workflow)
    own = f"workflow_id = '{workflow.replace('-', '')}'"
    wait_until(
        lambda: installation.sql(
            f"SELECT 1 FROM executions_execution WHERE {own} AND owner_id IS NULL AND epoch > 0"
        )
    )
    _copy_run(installation, parked.replace("-", ""), own, count - 1)

    with site.bystander(), ThreadPoolExecutor() as pool:
        cancelling = pool.submit(installation.api, "POST", f"/workflows/{workflow}/cancel-all")
        wait_until(lambda: site.small_run() or cancelling.done(), pause=0.1)

    assert cancelling.result()["total"] == count
    by_status = f"SELECT status, COUNT(*) FROM executions_execution WHERE {own} GROUP BY status"
    assert installation.sql(by_status) == [("Cancelled", count)]


def _copy_run(installation, run, own, copies):
    """In SQL, since starting them all would take most of the load's time."""

    def insert(table, source, **changed):
        columns = [row[1] for row in installation.sql(f"PRAGMA table_info({table})")]
        changed["id"] = "LOWER(HEX(RANDOMBLOB(16)))"
        values = ", ".join(changed.get(column, f'old."{column}"') for column in columns)
        installation.sql(f"INSERT INTO {table} SELECT {values} FROM {table} old, {source}")

    numbers = (
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies}) SELECT i FROM n"
    )
    insert("executions_execution", f"({numbers}) WHERE old.id = '{run}'")
    others = f"SELECT id FROM executions_execution WHERE {own} AND id != '{run}'"
    insert("executions_step", f"({others}) new WHERE old.execution_id = '{run}'", execution_id="new.id")
