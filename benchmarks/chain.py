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

from tests.support.postgres import PostgresServer

CONTENDERS = {"NodePilot": "benchmarks.chain_nodepilot", "DBOS": "benchmarks.chain_dbos"}


def measure(module: str, database_url: str, runs: int, folder: Path) -> dict[str, float]:
    """In a fresh process and database. Both contenders write each step's log line to a file."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NODEPILOT_")}
    environment |= {"NODEPILOT_HOME": str(folder), "NODEPILOT_DATABASE_URL": database_url}
    log = folder / "log"
    with log.open("w") as file:
        command = [sys.executable, "-m", module, database_url, str(runs)]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=file, check=False)
    if done.returncode:
        sys.exit(log.read_text()[-3000:])
    return dict(json.loads(done.stdout.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600, help="Runs per round, 16 at a time.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    results: dict[str, list[dict[str, float]]] = {name: [] for name in CONTENDERS}
    with PostgresServer(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        for number in range(options.rounds):
            for name, module in CONTENDERS.items():
                url = server.create_database(f"{name.lower()}{number}")
                results[name].append(measure(module, url, options.runs, Path(folder)))
    for key, title in (
        ("per_second", "Runs per second, 16 at a time"),
        ("median_ms", "Median ms, one at a time"),
    ):
        print(title)
        medians = {name: statistics.median(each[key] for each in rounds) for name, rounds in results.items()}
        for name, rounds in results.items():
            each_round = ", ".join(f"{each[key]:.1f}" for each in rounds)
            print(f"  {name:<10}{medians[name]:7.1f}   (rounds: {each_round})")
        print(f"  NodePilot / DBOS = {medians['NodePilot'] / medians['DBOS']:.2f}")


if __name__ == "__main__":
    main()
