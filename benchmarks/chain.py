"""Times a chain of ten steps on NodePilot and on DBOS, in alternating rounds. `benchmarks.speed` runs it."""

import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import psycopg

from benchmarks.loopback import loopback_server
from benchmarks.workload import AT_ONCE, STEPS, per_run
from tests.support.postgres import PostgresServer

ROUNDS = 7
_LOG_RUNS, _POST_RUNS, _WARM_UP_RUNS, _SINGLE_RUNS = 400, 150, 50, 15


@contextmanager
def process_of(arguments: list[str], database_url: str, folder: Path) -> Iterator["subprocess.Popen[str]"]:
    """A module with a home folder and a database of its own. Each step's log line goes to a file."""
    folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NODEPILOT_")}
    environment |= {"NODEPILOT_HOME": str(folder), "NODEPILOT_DATABASE_URL": database_url}
    log, pipe = folder / "log", subprocess.PIPE
    with log.open("w") as file:
        command = [sys.executable, "-m", *arguments]
        process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=file, text=True)
    try:
        yield process
    finally:
        process.communicate()
        if process.returncode:
            sys.exit(log.read_text()[-3000:])


def postgres_of(database_url: str) -> psutil.Process:
    with psycopg.connect(database_url) as connection:
        server = psutil.Process(connection.info.backend_pid).parent()
    assert server is not None
    return server


def cpu_of_tree(root: psutil.Process) -> float:
    """In seconds, with that of the children that have ended."""
    used = 0.0
    for process in (root, *root.children()):
        with suppress(psutil.Error):
            used += sum(process.cpu_times()[:4])
    return used


@dataclass
class _Contender:
    process: "subprocess.Popen[str]"
    way: str
    postgres: psutil.Process
    per_second: list[float] = field(default_factory=list)
    alone_ms: list[float] = field(default_factory=list)
    cpu: Counter[str] = field(default_factory=Counter)

    def run(self, runs: int, at_once: int) -> tuple[float, dict[str, float]]:
        """The seconds for each run, and the CPU seconds of each process for all."""
        assert self.process.stdout is not None
        before = cpu_of_tree(self.postgres)
        print(json.dumps([self.way, runs, at_once]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        return answer["seconds"], answer["cpu"] | {"PostgreSQL": cpu_of_tree(self.postgres) - before}

    def take_round(self, runs: int) -> None:
        seconds, cpu = self.run(runs, AT_ONCE)
        self.per_second.append(1 / seconds)
        self.cpu.update(cpu)
        self.alone_ms.append(1000 * self.run(_SINGLE_RUNS, 1)[0])


def logs(server: PostgresServer, folder: Path, rounds: int) -> None:
    print("Ten log steps", flush=True)
    _compare(server, folder, "chain", [], _LOG_RUNS, rounds)


def posts(server: PostgresServer, folder: Path, rounds: int) -> None:
    print("Ten POSTs, each durable before the next", flush=True)
    with loopback_server() as url:
        runs = _compare(server, folder, "posts", [url], _POST_RUNS, rounds)
        with build_opener(ProxyHandler({})).open(f"{url}/count") as answer:
            assert int(answer.read()) == runs * STEPS


def _compare(
    server: PostgresServer, folder: Path, name: str, arguments: list[str], runs: int, rounds: int
) -> int:
    """Returns the number of runs in all."""
    with ExitStack() as stack:

        def ready(module: str) -> "subprocess.Popen[str]":
            url, home = server.create_database(f"{name}_{module}"), folder / f"{name}_{module}"
            process = stack.enter_context(process_of([f"benchmarks.chain_{module}", *arguments], url, home))
            assert process.stdout is not None
            process.stdout.readline()
            return process

        theirs, ours, postgres = ready("dbos"), ready("nodepilot"), postgres_of(server.url())
        contenders = {
            "DBOS": _Contender(theirs, "in process", postgres),
            "NodePilot over HTTP": _Contender(ours, "over HTTP", postgres),
            "NodePilot in process": _Contender(ours, "in process", postgres),
        }
        for each in contenders.values():
            each.run(_WARM_UP_RUNS, AT_ONCE)
        for number in range(1, rounds + 1):
            for each in contenders.values():
                each.take_round(runs)
            rates = ", ".join(f"{title} {each.per_second[-1]:.1f}" for title, each in contenders.items())
            print(f"  Round {number}, runs per second: {rates}", flush=True)
    dbos = contenders["DBOS"]
    for title, each in contenders.items():
        print(f"  {title}")
        print(f"    Runs per second, {AT_ONCE} at a time: {_beside(each.per_second, dbos.per_second)}")
        print(f"    Milliseconds for one run alone: {_beside(each.alone_ms, dbos.alone_ms)}")
        print(f"    Each run: {per_run(each.cpu, runs * rounds)}", flush=True)
    return len(contenders) * (_WARM_UP_RUNS + rounds * (runs + _SINGLE_RUNS))


def _beside(figures: list[float], theirs: list[float]) -> str:
    """The medians, and the range of the single rounds' factors."""
    median, factors = statistics.median(figures), [a / b for a, b in zip(figures, theirs, strict=True)]
    factor = (
        f", {median / statistics.median(theirs):.2f} times DBOS ({min(factors):.2f} to {max(factors):.2f})"
    )
    return f"{median:.1f}{'' if figures is theirs else factor}"
