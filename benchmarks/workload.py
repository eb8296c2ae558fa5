"""The workloads that both contenders get, and how a contender's process takes its orders."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping

STEPS = 10
AT_ONCE = 16
BODY = {"name": "benchmark"}
"""What each POST sends."""

RunMany = Callable[[int, int], None]
"""Takes the number of runs and how many may be live at once, and returns when all have ended."""


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def take_rounds(ways: Mapping[str, RunMany], cpu_seconds: Callable[[], Mapping[str, float]]) -> int:
    """Answers each line of input, which orders runs in one of the ways. Returns the number of runs in all."""
    total = 0
    print(flush=True)
    for line in sys.stdin:
        way, runs, at_once = json.loads(line)
        before = cpu_seconds()
        taken = _timed(ways[way], runs, at_once)
        cpu = {name: used - before.get(name, 0) for name, used in cpu_seconds().items()}
        print(json.dumps({"seconds": taken, "cpu": cpu}), flush=True)
        total += runs
    return total


def _timed(run_many: RunMany, runs: int, at_once: int) -> float:
    """For each run. Runs that go one at a time give their median."""
    if at_once == 1:
        return statistics.median(seconds(lambda: run_many(1, 1)) for _ in range(runs))
    return seconds(lambda: run_many(runs, at_once)) / runs


def per_run(cpu: Mapping[str, float], runs: int) -> str:
    parts = ", ".join(f"{name} {1000 * used / runs:.2f}" for name, used in cpu.items())
    return f"{1000 * sum(cpu.values()) / runs:.2f} ms of CPU ({parts})"
