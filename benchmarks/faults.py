"""1,000 runs while workers are killed and frozen and PostgreSQL restarts, with default settings.

Run it from the checkout: `.venv/bin/python -m benchmarks.faults`.
"""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import argparse
import os
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

import django


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=4, help="How often each kind of fault happens.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ.update(NODEPILOT_TEST_DATABASE="postgresql", DJANGO_SETTINGS_MODULE="tests.settings")
    django.setup()
    from tests import settings
    from tests.support.faults import Storm
    from tests.support.http import HttpServer
    from tests.support.installation import Installation

    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w") as nowhere,
        redirect_stdout(nowhere),
        closing(Installation(Path(folder))) as installation,
        HttpServer() as server,
    ):
        outcome = Storm(installation, settings.POSTGRES, server, options.seed).blow(
            options.runs, options.rounds
        )
    print("Seconds from a fault until every run that was live had ended")
    for fault in Storm.FAULTS:
        times = ", ".join(f"{seconds:.1f}" for name, seconds in outcome.seconds_to_recover if name == fault)
        print(f"  {fault:<18}{times}")
    print(f"{len(outcome.accepted)} runs ended; {outcome.interrupted} steps have an unknown outcome")
    print(*outcome.breaches or ["No run was lost, and no effect happened twice."], sep="\n")
    sys.exit(bool(outcome.breaches))


if __name__ == "__main__":
    main()
