"""Every speed target, on one PostgreSQL with fsync on. It takes about 10 minutes, and needs Linux.

Run it from the checkout: `.venv/bin/python -m benchmarks.speed`.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import chain
from benchmarks.loads import LOADS
from tests.support.postgres import PostgresServer

_BESIDE_DBOS = {"chain": chain.logs, "posts": chain.posts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*_BESIDE_DBOS, *LOADS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=chain.ROUNDS, help="Of those that compare with DBOS.")
    options = parser.parse_args()
    with PostgresServer(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            if name in _BESIDE_DBOS:
                _BESIDE_DBOS[name](server, Path(folder), options.rounds)
                continue
            print(name.capitalize(), flush=True)
            url = server.create_database(name)
            with chain.process_of(["benchmarks.loads", name], url, Path(folder, name)) as load:
                for line in load.stdout or ():
                    print(f"  {line}", end="", flush=True)


if __name__ == "__main__":
    main()
