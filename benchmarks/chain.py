"""Times a chain of ten log steps on NodePilot and on DBOS, in turn, on one PostgreSQL with fsync on.

Run it from the checkout: `.venv/bin/python -m benchmarks.chain`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.support.postgres import PostgresServer

CONTENDERS = {
    "NodePilot": ["benchmarks.chain_nodepilot"],
    "DBOS": ["benchmarks.chain_dbos"],
    "NodePilot over HTTP": ["benchmarks.chain_nodepilot", "http"],
}
RUNS, ROUNDS = 600, 7


def measure(arguments: list[str], database_url: str, folder: Path) -> Any:
    """What a module prints last, in a fresh process. Each step's log line goes to a file."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NODEPILOT_")}
    environment |= {"NODEPILOT_HOME": str(folder), "NODEPILOT_DATABASE_URL": database_url}
    log = folder / "log"
    with log.open("w") as file:
        command = [sys.executable, "-m", *arguments]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=file, check=False)
    if done.returncode:
        sys.exit(log.read_text()[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


def compare(server: PostgresServer, folder: Path, runs: int = RUNS, rounds: int = ROUNDS) -> None:
    results: dict[str, list[dict[str, float]]] = {name: [] for name in CONTENDERS}
    for number in range(rounds):
        for index, (name, (module, *more)) in enumerate(CONTENDERS.items()):
            url = server.create_database(f"chain{number}_{index}")
            results[name].append(measure([module, url, str(runs), *more], url, folder))
    for key, title in (
        ("per_second", "Runs per second, 16 at a time"),
        ("median_ms", "Median ms, one at a time"),
    ):
        print(title)
        medians = {name: statistics.median(each[key] for each in taken) for name, taken in results.items()}
        for name, taken in results.items():
            each_round = ", ".join(f"{each[key]:.1f}" for each in taken)
            ratio = medians[name] / medians["DBOS"]
            print(
                f"  {name:<20}{medians[name]:7.1f}   {ratio:.2f} of DBOS   (rounds: {each_round})", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=RUNS, help="Runs per round, 16 at a time.")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    with PostgresServer(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        compare(server, Path(folder), options.runs, options.rounds)


if __name__ == "__main__":
    main()
