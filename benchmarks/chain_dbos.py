"""DBOS with its default settings. Workflows start directly, which is faster than through its queues."""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS

from benchmarks.workload import AT_ONCE, STEPS, report

logger = logging.getLogger("chain")


@DBOS.step()
def log(message: str) -> str:
    logger.info(message)
    return message


@DBOS.workflow()
def chain() -> int:
    return len([log(f"step {number}") for number in range(STEPS)])


def main(database_url: str, runs: int) -> None:
    logging.basicConfig(level=logging.INFO)
    DBOS(config={"name": "chain", "system_database_url": database_url})
    DBOS.launch()
    with ThreadPoolExecutor(AT_ONCE) as clients:

        def run_many(count: int, at_once: int) -> None:
            results = clients.map(lambda _: DBOS.start_workflow(chain).get_result(), range(count))
            assert list(results) == [STEPS] * count

        report(run_many, runs)
    DBOS.destroy()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
