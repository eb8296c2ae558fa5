"""Reuse, waiting, stopping and dying, with real processes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from executions.connectors.powershell import tree_posix
from executions.connectors.powershell.errors import CapExceeded, HostFailed, HostLost
from executions.connectors.powershell.host import Caps
from executions.connectors.powershell.pool import HostPool, close_pool, shared_pool
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped, StopToken
from tests.support.engine import wait_until

# An orphan in a session of its own, which neither its parent nor its group leads to.
START_DAEMON = "sh -c 'setsid sleep 600 >/dev/null 2>&1 & echo $!'"
BLOCK = "[Threading.Thread]::Sleep(-1)"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow such an orphan")


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def pids_in(path):
    return wait_until(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text().split())


@pytest.fixture
def make_pool():
    pools = []

    def make(size=1, **limits):
        pools.append(HostPool(size, **limits))
        return pools[-1]

    yield make
    for pool in pools:
        pool.close()


def test_the_next_script_has_the_same_process_and_nothing_of_the_last(run, tmp_path):
    look = "$PID; $x; $env:ADDED; $env:PATH; $PWD.Path; [Environment]::CurrentDirectory; $LASTEXITCODE\n"
    look += "Test-Path function:f, alias:g, drive:; $Error.Count; $ErrorActionPreference"
    before = run(look).output

    run(
        "$global:x = 1; function global:f { }; Set-Alias g f; $null = New-PSDrive drive FileSystem /\n"
        "sh -c 'exit 3'; $env:ADDED = 1; $env:PATH = $null; Set-Location {{dir}}\n"
        "[IO.Directory]::SetCurrentDirectory({{dir}}); $ErrorActionPreference = 'Continue'; Write-Error e",
        {"dir": str(tmp_path)},
    )

    assert run(look).output == before


@pytest.mark.parametrize(
    "script",
    [
        "Add-Type 'public class Mine { }'",
        "[regex]::CacheSize = 1",
        "[runspacefactory]::CreateRunspace().Open()",
    ],
)
def test_a_script_that_changes_its_process_is_the_last_in_it(run, script):
    assert run(f"{script}; $PID").output != run("$PID").output


def test_scripts_do_not_inherit_our_environment_variables(run, monkeypatch):
    monkeypatch.setenv("NODEPILOT_ENCRYPTION_KEYS", "key")
    monkeypatch.setenv("OTHER", "kept")

    assert run("$env:NODEPILOT_ENCRYPTION_KEYS; $env:OTHER", isolated=True).output == "kept"


@needs_linux
def test_a_stop_kills_the_script_and_all_that_it_started(run, tmp_path):
    stop, path = StopToken(), tmp_path / "pids"
    with ThreadPoolExecutor() as threads:
        script = f'"$PID $({START_DAEMON})" > {{{{path}}}}; {BLOCK}'
        running = threads.submit(run, script, {"path": str(path)}, stop=stop)
        pids = pids_in(path)

        stop.request()

        with pytest.raises(Stopped):
            running.result()
    assert [is_running(pid) for pid in pids] == [False, False]


@needs_linux
def test_a_program_left_running_outlives_its_host_and_is_safe_from_later_stops(run):
    host, daemon = run(f"$PID; {START_DAEMON}").output.split()
    try:
        wait_until(lambda: not is_running(host))

        assert is_running(daemon)
    finally:
        psutil.Process(int(daemon)).kill()


@needs_linux
def test_an_isolated_script_has_a_new_process_and_leaves_nothing(run):
    warm = run("$PID").output

    pids = run(f"$PID; {START_DAEMON}", isolated=True).output.split()

    assert warm not in pids
    assert [is_running(pid) for pid in pids] == [False, False]


@needs_linux
def test_hosts_die_with_a_killed_worker_even_if_it_has_forked(tmp_path):
    path = tmp_path / "pids"
    program = """if True:
        import os, sys
        from executions.connectors.powershell import locate, pool, reply, request
        from executions.connectors.stopping import StopToken
        with pool.shared_pool(1).lease(locate.find_pwsh(), StopToken()) as host:
            if os.fork() == 0:
                sys.stdin.read()
                os._exit(0)
            host.run(request.Request(sys.argv[1], 1000), reply.Reply(1000), StopToken())
    """
    script = f"\"$PID $({START_DAEMON})\" > '{path}'; {BLOCK}"
    root = Path(__file__).parents[4]
    with subprocess.Popen([sys.executable, "-c", program, script], stdin=subprocess.PIPE, cwd=root) as worker:
        try:
            pids = pids_in(path)
        finally:
            worker.kill()

        assert wait_until(lambda: not any(map(is_running, pids)))


def test_a_host_outlives_the_thread_that_started_it(run, make_pool):
    pool = make_pool()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(run, "$PID", pool=pool).result().output

    assert run("$PID", pool=pool).output == first


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_a_host_that_is_killed_mid_script_is_lost(run, signal):
    with pytest.raises(HostLost):
        run(f'sh -c "kill -{signal} $PID"; {BLOCK}')


def test_a_host_that_died_while_idle_is_replaced(run):
    host = psutil.Process(int(run("$PID").output))
    guard = host.parent()
    host.kill()
    wait_until(lambda: not guard.is_running())

    assert run("'fine'").output == "fine"


@pytest.mark.parametrize(
    ("script", "caps", "named"),
    [
        ("$text = 'x' * 200MB", Caps(memory_mb=300), "300 MB"),
        ("sleep 600 | cat", Caps(processes=2), "2 process"),
    ],
)
def test_passing_a_cap_kills_the_script(run, script, caps, named):
    with pytest.raises(CapExceeded, match=named):
        run(f"{script}; {BLOCK}", isolated=True, caps=caps)


def test_a_script_that_passes_the_result_limit_with_a_file_open_is_ended(run, tmp_path):
    reply = run(
        "$file = [IO.File]::Create({{path}}); 'x' * 2000", {"path": str(tmp_path / "file")}, limit=1000
    )

    assert "larger than the limit" in reply.overflow


def test_a_script_within_its_caps_ends_normally(run):
    assert run("sleep 0.2; 'fine'", isolated=True, caps=Caps(memory_mb=2000, processes=2)).output == "fine"


def test_parallel_scripts_share_the_capped_hosts_and_get_their_own_results(run, make_pool):
    pool = make_pool(2)
    with ThreadPoolExecutor(10) as threads:
        replies = list(threads.map(lambda n: run("$p = $PID; {{n}}", {"n": n}, pool=pool), range(30)))

    assert [reply.output for reply in replies] == [str(n) for n in range(30)]
    assert len({reply.captured.variables["p"] for reply in replies}) <= 2


def test_only_a_step_that_finds_every_host_busy_waits_and_it_can_be_stopped(pwsh, make_pool):
    pool, stop, waits = make_pool(), StopToken(), threading.Event()

    @contextmanager
    def waiting(holder):
        waits.set()
        yield

    def lease(stop):
        with pool.lease(pwsh, stop, waiting=waiting) as host:
            return host

    with ThreadPoolExecutor() as threads:
        with pool.lease(pwsh, StopToken(), waiting=waiting) as host:
            assert not waits.is_set()
            stopped = threads.submit(lease, stop)
            assert waits.wait(60)
            patient = threads.submit(lease, StopToken())

            stop.request()

            assert isinstance(stopped.exception(), Stopped)
        assert patient.result() is host


def test_a_host_is_replaced_after_its_share_of_scripts(run, make_pool):
    pool = make_pool(most_scripts=2)

    first, second, third = (run("$PID", pool=pool).output for _ in range(3))

    assert first == second != third


def test_a_host_that_has_grown_is_closed(run, make_pool):
    host = run("Start-Sleep -Milliseconds 300; $PID", pool=make_pool(most_bytes=1)).output

    assert wait_until(lambda: not is_running(host))


def test_an_idle_host_is_closed(run, make_pool):
    host = run("$PID", pool=make_pool(idle_seconds=0.1)).output

    assert wait_until(lambda: not is_running(host))


def test_an_idle_host_makes_room_for_another_workflows_and_the_spare_does_not_stay(
    pwsh, make_pool, real_hosts
):
    pool, hosts = make_pool(spare_seconds=0.1, idle_seconds=600), []

    for owner in ("first", "second"):
        with pool.lease(pwsh, StopToken(), owner) as host:
            host.run(Request("1", 1000), Reply(1000), StopToken())
        hosts.append(host)

    assert [host.alive for host in hosts] == [False, True]
    assert wait_until(lambda: [host for host in list(pool._hosts) if host.alive] == hosts[1:])


def test_closing_the_pool_ends_its_hosts_and_may_be_repeated(run):
    host = run("$PID", pool=shared_pool(1)).output

    close_pool()
    close_pool()

    assert not is_running(host)


def test_a_program_that_is_no_powershell_is_quoted_and_frees_its_place(make_pool, tmp_path):
    program = tmp_path / "pwsh"
    program.write_text("#!/bin/sh\necho 'libicu is missing' >&2\nexit 1\n")
    os.chmod(program, 0o755)
    pool = make_pool()

    for _ in range(2):
        with pytest.raises(HostFailed, match="libicu is missing"), pool.lease(str(program), StopToken()):
            pass


@needs_linux
@pytest.mark.parametrize("reads_before", [0, 1])
def test_a_program_is_counted_while_the_thread_that_started_it_ends(monkeypatch, reads_before):
    code = """import os, subprocess, sys, threading
def start():
    subprocess.Popen(["sleep", "600"])
    print(os.getpid(), threading.get_native_id(), file=sys.stderr, flush=True)
    os.read(int(sys.argv[1]), 1)
threading.Thread(target=start).start()
threading.Event().wait()"""
    told, tell = os.pipe()
    tree = tree_posix.ProcessTree([sys.executable, "-c", code], [told], os.environ)
    host, thread = map(int, tree.process.stderr.readline().split())
    reads = []

    def open_as_it_ends(path, *arguments, **options):
        if path.startswith(f"/proc/{host}/"):
            if len(reads) == reads_before:
                os.write(tell, b"x")
                wait_until(lambda: not os.path.exists(f"/proc/{host}/task/{thread}"))
            reads.append(path)
        return open(path, *arguments, **options)

    monkeypatch.setattr(tree_posix, "open", open_as_it_ends, raising=False)
    try:
        assert (tree.size(), len(reads)) == (2, 2)
    finally:
        tree.kill()
        tree.wait()
        tree.process.stderr.close()
        os.close(told)
        os.close(tell)
