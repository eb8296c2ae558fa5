"""Every speed target, on one PostgreSQL with fsync on. It takes about 15 minutes, and needs Linux.

Run it from the checkout: `.venv/bin/python -m benchmarks.speed`.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import chain
from benchmarks.loads import LOADS
from tests.support.postgres import PostgresServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["chain", *LOADS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    with PostgresServer(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().only:
            if name == "chain":
                chain.compare(server, Path(folder))
            else:
                lines = chain.measure(["benchmarks.loads", name], server.create_database(name), Path(folder))
                print(name.capitalize(), *lines, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
