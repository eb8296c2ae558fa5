"""The workloads beside the chain. `benchmarks.speed` runs each in a process and a database of its own."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import os
import re
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks.chain import cpu_of_tree, postgres_of
from benchmarks.chain_nodepilot import chain as log_chain
from benchmarks.loopback import loopback_server
from benchmarks.rig import Rig
from benchmarks.workload import AT_ONCE, per_run, seconds
from tests.support.definitions import chain, graph, node
from workflows.definition.values import Json

_MB = 1_000_000


def waits(rig: Rig) -> Iterator[str]:
    runs, peaks, done = 1000, {"memory": 0.0, "connections": 0}, threading.Event()

    def watch() -> None:
        while not done.wait(1):
            peaks["memory"] = max(peaks["memory"], rig.total(lambda each: each.memory_full_info().pss))
            # Less this thread's and the client's.
            in_use = rig.ask("SELECT count(*) - 2 FROM pg_stat_activity WHERE datname = current_database()")
            peaks["connections"] = max(peaks["connections"], in_use)

    with loopback_server() as url, rig.serving():
        calls = (node(name, "restApi", {"url": f"{url}/slow"}) for name in "abc")
        start = rig.starter(rig.publish(chain(*calls)))
        rig.run_many(start, 1, 1)
        watcher = threading.Thread(target=watch)
        watcher.start()
        for _ in range(3):
            taken, cpu = _profiled(rig, partial(rig.run_many, start, runs, runs, pause=0.05))
            yield f"{runs:,} runs of three one-second calls: {taken:.1f} s, {taken / 3:.2f} times the floor"
            yield f"  Each run: {per_run(cpu, runs)}"
        done.set()
        watcher.join()
    rig.require_all_succeeded()
    yield f"{peaks['memory'] / _MB:.0f} MB (PSS) and {peaks['connections']} database connections"


def _profiled(rig: Rig, work: Callable[[], object]) -> tuple[float, dict[str, float]]:
    """The seconds that it takes, and the CPU seconds by process."""

    def so_far() -> dict[str, float]:
        return rig.cpu_seconds() | {"PostgreSQL": cpu_of_tree(postgres)}

    postgres = postgres_of(os.environ["NODEPILOT_DATABASE_URL"])
    before, taken = so_far(), seconds(work)
    return taken, {name: used - before[name] for name, used in so_far().items()}


def parked(rig: Rig) -> Iterator[str]:
    def rate() -> float:
        start = rig.starter(rig.publish(log_chain()))
        rounds = [300 / seconds(partial(rig.run_many, start, 300, AT_ONCE)) for _ in range(6)]
        return statistics.median(rounds[1:])

    def threads() -> int:
        time.sleep(7)
        return int(rig.total(lambda each: each.num_threads()))

    with rig.serving():
        before = rate(), threads()
        start = rig.starter(rig.publish(chain(node("wait", "delay", {"seconds": 86_400}))))
        for _ in range(10_000):
            start()
        while rig.ask("SELECT count(*) FROM executions_execution WHERE wake_at > now() + '1 h'") < 10_000:
            time.sleep(0.5)
        rig.ask("VACUUM ANALYZE")
        after = rate(), threads()
    yield f"Runs per second without and with 10,000 parked: {before[0]:.0f}, {after[0]:.0f}"
    yield f"With / without = {after[0] / before[0]:.2f}; threads when idle: {before[1]}, {after[1]}"


def nodes(rig: Rig) -> Iterator[str]:
    return _scaling(rig, "nodes", 200, lambda count: log_chain(count - 1))


def items(rig: Rig) -> Iterator[str]:
    def loop(count: int) -> Json:
        body = graph([node("item", "log", {"message": "{{manual.item}} of {{list.param.count}}"})])
        listed = node("list", "returnData", {"data": {"items": list(range(count)), "count": count}})
        config = {"items": "{{list.param.items}}", "inline": body, "maxParallelism": AT_ONCE}
        return chain(listed, node("loop", "forEach", config))

    return _scaling(rig, "loop items", 1000, loop)


def _scaling(rig: Rig, what: str, small: int, definition_of: Callable[[int], Json]) -> Iterator[str]:
    figures = []
    for count in (small, small * 10):
        with rig.serving():
            rig.run_many(rig.starter(rig.publish(definition_of(20))), 1, 1)
            start, idle = rig.starter(rig.publish(definition_of(count))), _peak_bytes(rig.driver)
            rounds = [_profiled(rig, partial(rig.run_many, start, 1, 1, 0.01)) for _ in range(3)]
            taken, cpu = sorted(rounds, key=lambda each: each[0])[1]
            figures.append((taken, peak := _peak_bytes(rig.driver)))
        yield f"{count:,} {what}: {taken:.2f} s; the driver grew from {idle / _MB:.0f} to {peak / _MB:.0f} MB"
        yield f"  {count / taken:.0f} a second, each with {per_run(cpu, count)}"
    rig.require_all_succeeded()
    time_ratio, memory_ratio = (large / little for little, large in zip(*figures, strict=True))
    yield f"Large / small: time {time_ratio:.1f}, peak memory {memory_ratio:.1f}"


def _peak_bytes(process: psutil.Process) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])


def history(rig: Rig) -> Iterator[str]:
    from django.db import connection
    from django.test import Client

    from executions.models import Execution, Step

    def copy(model: type[Execution | Step], source: str, **changed: str) -> str:
        columns = [field.column or "" for field in model._meta.fields]
        values = ", ".join(changed.get(name, f'model."{name}"') for name in columns)
        names = ", ".join(f'"{name}"' for name in columns)
        return f"INSERT INTO {model._meta.db_table} ({names}) SELECT {values} FROM {source}"

    def add_runs(first: int, last: int) -> None:
        """Copies of the real run, one every five minutes back in time."""
        ago = "- n * interval '5 min'"
        times = {name: f"model.{name} {ago}" for name in ("created_at", "admitted_at", "completed_at")}
        series = f"generate_series({first}, {last}) n"
        runs = f"executions_execution model, {series} WHERE model.id = '{real}'"
        steps = f"executions_step model, {series} WHERE model.execution_id = '{real}'"
        rig.ask(copy(Execution, runs, id="md5(n::text)::uuid", **times))
        rig.ask(copy(Step, steps, id="gen_random_uuid()", execution_id="md5(n::text)::uuid"))
        rig.ask("VACUUM ANALYZE")
        rig.ask("CHECKPOINT")

    def get(path: str) -> None:
        assert client.get(path).status_code == 200

    start = rig.starter(rig.publish(log_chain(9)))
    with rig.serving():
        rig.run_many(start, 1, 1)
    real, client = Execution.objects.get().pk, Client(SERVER_NAME="localhost")
    client.force_login(rig.user)
    actions: dict[str, Callable[[], object]] = {
        "Run list": partial(get, "/admin/executions/execution/"),
        "Run list in the API": partial(get, "/api/executions"),
        "Dashboard": partial(get, "/admin/"),
        "A new start": start,
    }
    figures = []
    for first, last in ((1, 999), (1000, 99_999)):
        add_runs(first, last)
        figures.append(
            {name: statistics.median(seconds(do) for _ in range(25)) for name, do in actions.items()}
        )
        Execution.objects.live().delete()
    connection.close()
    for name in actions:
        few, many = (each[name] * 1000 for each in figures)
        yield f"{name}: {few:.1f} ms with 10,000 steps, {many:.1f} ms with 1,000,000: {many / few:.2f}"


def idle(rig: Rig) -> Iterator[str]:
    def cpu_seconds() -> tuple[float, float]:
        database = (sum(each.cpu_times()[:2]) for each in backends if each.is_running())
        return rig.total(lambda each: sum(each.cpu_times()[:2])), sum(database)

    rig.publish(chain(node("nightly", "scheduleTrigger", {"cronExpression": "0 3 1 1 *"}), node("work")))
    with rig.serving():
        time.sleep(15)
        pids = rig.ask("SELECT array_agg(pid) FROM pg_stat_activity")
        backends = [psutil.Process(pid) for pid in pids]
        before = cpu_seconds()
        time.sleep(60)
        ours, database = (100 * (now - then) / 60 for now, then in zip(cpu_seconds(), before, strict=True))
    yield f"Idle for a minute with one schedule: {ours:.1f}% of a core, and {database:.1f}% in PostgreSQL"


LOADS = {load.__name__: load for load in (waits, parked, nodes, items, history, idle)}

if __name__ == "__main__":
    for line in LOADS[sys.argv[1]](Rig()):
        print(line, flush=True)
