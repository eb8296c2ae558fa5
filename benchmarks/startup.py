"""What a start costs: the time of `nodepilot run examples/hello.json`, and the memory of an idle `serve`.

    python -m benchmarks.startup [--beside OTHER_CHECKOUT]

With another checkout, which needs a `.venv` of its own, the two take turns. It needs Linux, for PSS.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

import psutil

_MB = 1_000_000
_SECONDS_TO_SETTLE = 10


class Checkout:
    def __init__(self, path: Path, python: Path, folder: Path) -> None:
        self.path = path
        self._command = [str(python), "-m", "nodepilot"]
        ours = ("NODEPILOT_", "DJANGO_", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH")
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self._environment |= {"NODEPILOT_HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "cache")}

    def run(self) -> tuple[float, float]:
        """Seconds on the clock, and of CPU."""
        began, cpu_before = time.perf_counter(), _cpu_of_children()
        command = [*self._command, "run", "examples/hello.json"]
        subprocess.run(command, cwd=self.path, env=self._environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began, _cpu_of_children() - cpu_before

    def idle_memory(self) -> list[float]:
        """The PSS of each process in MB, after the server has shown a page."""
        command = [*self._command, "serve", "--port", "0"]
        with subprocess.Popen(
            command, cwd=self.path, env=self._environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout is not None
                found = (re.search(r"running at (http://\S+)/", line) for line in server.stdout)
                url = next(filter(None, found))[1]
                build_opener(ProxyHandler({})).open(f"{url}/admin/login/", timeout=60).close()
                time.sleep(_SECONDS_TO_SETTLE)
                root = psutil.Process(server.pid)
                return [each.memory_full_info().pss / _MB for each in (root, *root.children(recursive=True))]
            finally:
                server.terminate()


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare_runs(checkouts: list[Checkout], rounds: int) -> None:
    for checkout in checkouts:
        print(f"{checkout.path}: the first run, with nothing cached, takes {checkout.run()[0]:.2f} s")
    turns = [[checkout.run() for checkout in checkouts] for _ in range(rounds)]
    medians = [[median(each) for each in zip(*runs, strict=True)] for runs in zip(*turns, strict=True)]
    for checkout, (clock, cpu) in zip(checkouts, medians, strict=True):
        print(f"{checkout.path}: a run takes {clock:.2f} s, and {cpu:.2f} s of CPU (medians of {rounds})")
    if len(medians) == 2:
        clock, cpu = (ours / theirs for ours, theirs in zip(*medians, strict=True))
        print(f"This checkout takes {clock:.0%} of the other's time, and {cpu:.0%} of its CPU")


def compare_memory(checkouts: list[Checkout]) -> None:
    for start in ("first", "second"):
        for checkout in checkouts:
            sizes = checkout.idle_memory()
            each = " + ".join(f"{size:.0f}" for size in sizes)
            print(f"{checkout.path}: idle after its {start} start, {sum(sizes):.0f} MB PSS ({each})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--beside", type=Path, metavar="OTHER_CHECKOUT")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", choices=["run", "memory"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="nodepilot-startup-") as folder:
        checkouts = [Checkout(Path(__file__).parents[1], Path(sys.executable), Path(folder, "this"))]
        if other := options.beside and options.beside.absolute():
            checkouts.append(Checkout(other, other / ".venv/bin/python", Path(folder, "other")))
        if options.only != "memory":
            compare_runs(checkouts, options.rounds)
        if options.only != "run":
            compare_memory(checkouts)


if __name__ == "__main__":
    main()
