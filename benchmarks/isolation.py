"""Loads that could hurt other workflows, each on a fresh `nodepilot serve` with default settings.

Run it from the checkout, once for each database: `.venv/bin/python -m benchmarks.isolation sqlite`.
"""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import argparse
import io
import os
import sys
import tempfile
import time
import traceback
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

import django

_MOST_SECONDS_FOR_A_SMALL_RUN = 3


def holds(load: Any) -> bool:
    from tests.support.loads.site import Site

    logs, began = io.StringIO(), time.monotonic()
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            redirect_stdout(logs),
            closing(Site(Path(folder), full=True)) as site,
        ):
            if not load.alone:
                site.open()
            figures = load.apply(site) or ""
    except Exception:
        print(f"{load.name} FAILED\n{traceback.format_exc()}{logs.getvalue()}", flush=True)
        return False
    slowest = float(max(site.small_run_seconds))
    taken = time.monotonic() - began
    print(f"{load.name} ({taken:.0f} s): a small run took at most {slowest:.2f} s. {figures}", flush=True)
    return slowest <= _MOST_SECONDS_FOR_A_SMALL_RUN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--only", nargs="+", metavar="LOAD")
    options = parser.parse_args()
    os.environ.update(NODEPILOT_TEST_DATABASE=options.database, DJANGO_SETTINGS_MODULE="tests.settings")
    django.setup()
    from tests.support.loads import all_loads

    loads = {each.name: each for each in all_loads() if options.database in each.databases}
    if unknown := set(options.only or ()) - set(loads):
        parser.error(f"no load is called {', '.join(unknown)}; choose from {', '.join(loads)}")
    failed = [name for name in options.only or loads if not holds(loads[name])]
    sys.exit(f"Not held: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
