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
    parser.add_argument("--rounds", type=int, default=3, help="How often each kind of fault happens.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", nargs="+", help="Only these kinds.")
    parser.add_argument("--logs", type=Path, help="A folder that keeps the processes' logs.")
    options = parser.parse_args()
    os.environ.update(NODEPILOT_TEST_DATABASE="postgresql", DJANGO_SETTINGS_MODULE="tests.settings")
    django.setup()
    from tests import settings
    from tests.support.faults import Storm
    from tests.support.http import HttpServer
    from tests.support.installation import Installation

    options.faults = options.faults or Storm.FAULTS
    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w") as nowhere,
        redirect_stdout(nowhere),
        closing(Installation(options.logs or Path(folder))) as installation,
        HttpServer() as server,
    ):
        outcome = Storm(installation, settings.POSTGRES, server, options.seed).blow(
            options.runs, options.rounds, options.faults
        )
    print(f"{'Fault':<20}{'Runs hit':<20}{'Seconds to resume':<28}Seconds until all had ended")
    for fault in options.faults:
        times = [each for each in outcome.recoveries if each.fault == fault]
        hit = ", ".join(str(each.runs_hit) for each in times)
        resumed = ", ".join(f"{each.seconds_to_resume:.1f}" for each in times)
        ended = ", ".join(f"{each.seconds_to_end:.1f}" for each in times)
        print(f"{fault:<20}{hit:<20}{resumed:<28}{ended}")
    print(f"{len(outcome.accepted)} runs ended; {outcome.interrupted} steps have an unknown outcome")
    print(*outcome.breaches or ["No run was lost, and no effect happened twice."], sep="\n")
    sys.exit(bool(outcome.breaches))


if __name__ == "__main__":
    main()
