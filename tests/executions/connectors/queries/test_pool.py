import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import psutil
import pytest

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.pool import Pool
from executions.connectors.stopping import Stopped, StopToken
from tests.support.engine import wait_until

ENDLESS_QUERIES = {
    "python": "while True: pass",
    "regex": """from executions.connectors.queries import jsonpath_query, sources
jsonpath_query.answer(
    sources.Inline('["' + 'a' * 99 + '!"]'), '$[?(@ =~ /^(a|aa)+$/)]', every_match=True, most_bytes=9
)""",
    "xpath": """from executions.connectors.queries import xpath_query, sources
xpath_query.answer(
    sources.Inline('<r>' + '<a/>' * 99 + '</r>'), '//a[count(' * 9 + '*' + ')]' * 9, {},
    every_match=True, most_bytes=9,
)""",
}


@pytest.fixture
def pool():
    pool = Pool(size=1)
    yield pool
    pool.close()


def call(pool, function, *arguments, seconds=60):
    return pool.run(partial(function, *arguments), seconds, StopToken())


def announced(code, marker):
    return f"open({str(marker)!r}, 'w').close()\n{code}"


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def occupied(pool, marker):
    """Keeps a process busy during the block, and stops it afterwards."""
    stop = StopToken()
    with ThreadPoolExecutor() as threads:
        busy = threads.submit(pool.run, partial(exec, announced("while True: pass", marker)), 60, stop, "hog")
        try:
            wait_until(marker.exists)
            yield busy
        finally:
            stop.request()


def test_calls_share_one_warm_process_that_is_not_ours(pool):
    assert call(pool, os.getpid) == call(pool, os.getpid) != os.getpid()


def test_big_values_pass_both_ways(pool):
    assert call(pool, str.upper, "ä" * 5_000_000) == "Ä" * 5_000_000


def test_printing_does_not_disturb_the_reply(pool):
    assert call(pool, os.write, 1, b"noise") == 5


def test_the_process_has_none_of_our_settings(pool, monkeypatch):
    monkeypatch.setenv("NODEPILOT_ADMIN_PASSWORD", "private")

    assert call(pool, os.getenv, "NODEPILOT_ADMIN_PASSWORD") is None


def test_an_unexpected_error_becomes_a_message_and_keeps_the_process(pool):
    before = call(pool, os.getpid)

    with pytest.raises(QueryError, match="ZeroDivisionError"):
        call(pool, divmod, 1, 0)

    assert call(pool, os.getpid) == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_memory_is_limited(pool):
    with pytest.raises(QueryError, match="limit of 2 GiB"):
        call(pool, bytearray, 3 * 1024**3)


def test_the_time_limit_kills_the_process_and_the_next_call_gets_a_new_one(pool):
    process = psutil.Process(call(pool, os.getpid))

    with pytest.raises(QueryError, match=r"time limit of 0\.2 seconds"):
        call(pool, exec, "while True: pass", seconds=0.2)

    wait_until(lambda: has_ended(process))
    assert call(pool, abs, -1) == 1


def test_a_stop_ends_the_call(pool, tmp_path):
    with occupied(pool, tmp_path / "started") as busy:
        pass

    assert isinstance(busy.exception(), Stopped)
    assert call(pool, abs, -1) == 1


def test_a_crash_is_reported(pool):
    with pytest.raises(QueryError, match="exit code 7"):
        call(pool, os._exit, 7)


def test_a_process_that_died_while_idle_is_replaced(pool):
    process = psutil.Process(call(pool, os.getpid))
    process.kill()
    wait_until(lambda: has_ended(process) and (not process.is_running() or process.num_threads() <= 1))

    assert call(pool, os.getpid) != process.pid


def test_an_idle_process_ends():
    pool = Pool(size=1, idle_seconds=0.05)

    pid = call(pool, os.getpid)

    assert wait_until(lambda: not psutil.pid_exists(pid))


def test_a_call_that_waits_says_so_and_can_be_stopped(pool, tmp_path):
    stop, holders = StopToken(), []

    @contextmanager
    def waiting(holder):
        holders.append(holder)
        threading.Timer(0.05, stop.request).start()
        yield

    with occupied(pool, tmp_path / "started"), pytest.raises(Stopped):
        pool.run(os.getpid, 60, stop, "other", waiting)

    assert holders == ["hog"]


def test_a_kept_process_serves_another_owner_while_the_rest_are_busy(tmp_path):
    pool = Pool(size=1, kept=1)
    with occupied(pool, tmp_path / "started") as busy:
        assert (call(pool, abs, -1), busy.done()) == (1, False)
    pool.close()


def test_many_threads_get_their_own_answers_from_few_processes():
    pool = Pool(size=2)
    with ThreadPoolExecutor(30) as threads:
        replies = list(threads.map(lambda n: call(pool, eval, f"{n}, __import__('os').getpid()"), range(300)))
    pool.close()

    assert [number for number, _ in replies] == list(range(300))
    assert len({pid for _, pid in replies}) <= 2


@pytest.mark.parametrize("kind", ENDLESS_QUERIES)
def test_a_busy_process_dies_with_a_killed_parent(tmp_path, kind):
    program = """import functools, sys
from executions.connectors.queries.pool import pool
from executions.connectors.stopping import StopToken
pool.run(functools.partial(exec, sys.argv[1]), 600, StopToken())"""
    marker = tmp_path / "started"
    with subprocess.Popen(
        [sys.executable, "-c", program, announced(ENDLESS_QUERIES[kind], marker)]
    ) as parent:
        try:
            wait_until(marker.exists)
            worker = psutil.Process(parent.pid).children(recursive=True)[-1]
            wait_until(lambda: worker.cpu_times().user > 0.7, what="the query to be under way")
        finally:
            parent.kill()

    try:
        assert wait_until(lambda: has_ended(worker))
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
