"""DBOS with its default settings. Workflows start directly, which is faster than through its queues."""

import logging
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
from dbos import DBOS

from benchmarks.workload import AT_ONCE, BODY, STEPS, take_rounds

logger = logging.getLogger("chain")
pooled = httpx2.Client(trust_env=False)


@DBOS.step()
def log(message: str) -> str:
    logger.info(message)
    return message


@DBOS.step()
def post(url: str) -> object:
    return pooled.post(url, json=BODY).raise_for_status().json()


@DBOS.workflow()
def chain(url: str) -> int:
    return len([post(url) if url else log(f"step {number}") for number in range(STEPS)])


def main(url: str = "") -> None:
    """With a URL, each step posts to it."""
    logger.setLevel(logging.INFO)
    logging.basicConfig()
    DBOS(config={"name": "chain", "system_database_url": os.environ["NODEPILOT_DATABASE_URL"]})
    DBOS.launch()
    with ThreadPoolExecutor(AT_ONCE) as clients:

        def run_many(count: int, at_once: int) -> None:
            results = clients.map(lambda _: DBOS.start_workflow(chain, url).get_result(), range(count))
            assert list(results) == [STEPS] * count

        take_rounds({"in process": run_many}, lambda: {"its process": time.process_time()})
    DBOS.destroy()


if __name__ == "__main__":
    main(*sys.argv[1:])
