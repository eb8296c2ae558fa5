"""The workload that both contenders get."""

import json
import statistics
import time
from collections.abc import Callable

STEPS = 10
AT_ONCE = 16
_WARM_UP_RUNS = 50
_SINGLE_RUNS = 100


def report(run_many: Callable[[int, int], None], runs: int) -> int:
    """`run_many(runs, at_once)` returns when all have ended. Returns the number of runs in all."""

    def seconds(count: int, at_once: int) -> float:
        began = time.perf_counter()
        run_many(count, at_once)
        return time.perf_counter() - began

    seconds(_WARM_UP_RUNS, AT_ONCE)
    per_second = runs / seconds(runs, AT_ONCE)
    median_ms = 1000 * statistics.median(seconds(1, 1) for _ in range(_SINGLE_RUNS))
    print(json.dumps({"per_second": per_second, "median_ms": median_ms}), flush=True)
    return _WARM_UP_RUNS + runs + _SINGLE_RUNS
