"""Sets up what is missing, then runs every check. Given other arguments, it runs only pytest, with them.

`--all` adds the full matrix: the tests marked `full`, every database test on PostgreSQL too, and actionlint.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import IO, Any

import bootstrap

_NO_TESTS_SELECTED = 5
_LONGEST_STAGE = "pytest on SQLite"
# A busy host can starve a real process past a test's patience. A wrong value never gets a second try.
_SECOND_TRY = " --reruns=1 --only-rerun='gave up waiting' --only-rerun=TimeoutError -raR"
_TOOLS = {
    "get PowerShell": bootstrap.ensure_powershell,
    "get PostgreSQL": bootstrap.ensure_postgresql,
    "get Chromium": bootstrap.ensure_chromium,
}

Stage = Callable[..., bool]
Result = tuple[bool, float]


def run(
    name: str, *arguments: str, also_fine: int = 0, output: IO[bytes] | None = None, **variables: str
) -> bool:
    """Runs one of the environment's programs, away from any real installation's home and database."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if key == "NODEPILOT_PWSH" or not key.startswith(("NODEPILOT_", "DJANGO_"))
    }
    # Without bytecode, each of the hundreds of processes that the tests start would compile all it imports.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    path = os.pathsep.join([str(bootstrap.PYTHON.parent), str(bootstrap.NODE_FOLDER), *os.get_exec_path()])
    command = [str(bootstrap.program(bootstrap.VENV, name)), *arguments]
    with tempfile.TemporaryDirectory(prefix="nodepilot-check-", ignore_cleanup_errors=True) as home:
        environment = inherited | variables | {"NODEPILOT_HOME": home, "PATH": path}
        try:
            code = subprocess.call(
                command, cwd=bootstrap.CHECKOUT, env=environment, stdout=output, stderr=output
            )
        except OSError as error:
            bootstrap.say(f"Cannot run {name}: {error.strerror}. Delete {bootstrap.VENV} to start afresh.")
            return False
    return code in (0, also_fine)


def lint_workflows(output: IO[bytes] | None = None) -> bool:
    path = os.pathsep.join([str(bootstrap.ACTIONLINT_FOLDER), *os.get_exec_path()])
    actionlint = shutil.which("actionlint", path=path)
    if not actionlint:
        return False
    files = sorted(bootstrap.CHECKOUT.glob(".github/workflows/*.yml"))
    return subprocess.call([actionlint, *files], cwd=bootstrap.CHECKOUT, stdout=output, stderr=output) == 0


def stages(pytest_arguments: list[str], everything: bool) -> dict[str, Stage]:
    def pytest(workers: int) -> Stage:
        # Without reordering, since tests/support/passes.py puts the slow files first.
        in_parallel = f"--numprocesses={workers} --dist=loadfile --no-loadscope-reorder --durations=10"
        options = "" if pytest_arguments else in_parallel + ("" if everything else _SECOND_TRY)
        variables: dict[str, Any] = {"NODEPILOT_TEST_ALL": "1"} if everything else {}
        return partial(run, "pytest", *pytest_arguments, PYTEST_ADDOPTS=options, **variables)

    cores = min(os.cpu_count() or 1, 6)
    tests: dict[str, Stage] = {
        # The other stages run beside the longest one, which keeps the cores busy while tests wait.
        _LONGEST_STAGE: pytest(cores),
        "pytest on PostgreSQL": partial(
            pytest(cores if everything else max(cores // 2, 1)),
            NODEPILOT_TEST_DATABASE="postgresql",
            # This pass keeps only some tests, and a selection may have none.
            also_fine=_NO_TESTS_SELECTED if pytest_arguments else 0,
        ),
    }
    tools = {**_TOOLS, "get Samba": bootstrap.offer_domain_controller} if everything else _TOOLS
    if pytest_arguments:
        return {**tools, **tests}
    return {
        **tools,
        "get Node": bootstrap.ensure_node,
        **(
            {"get actionlint": bootstrap.ensure_actionlint, "actionlint": lint_workflows}
            if everything
            else {}
        ),
        "ruff check": partial(run, "ruff", "check"),
        "ruff format": partial(run, "ruff", "format", "--check"),
        "mypy": partial(run, "mypy"),
        "lint-imports": partial(run, "lint-imports", "--no-logo"),
        "designer types": partial(run, "python", "scripts/check_designer.py", "types"),
        "designer lint": partial(run, "python", "scripts/check_designer.py", "lint"),
        "designer tests": partial(run, "python", "scripts/check_designer.py", "tests"),
        "designer bundle": partial(run, "python", "scripts/check_designer.py", "bundle"),
        **tests,
        "wheel": partial(run, "python", "scripts/check_wheel.py"),
    }


def timed(stage: Stage, **options: IO[bytes]) -> Result:
    started = time.monotonic()
    return stage(**options), time.monotonic() - started


def one_by_one(chosen: dict[str, Stage]) -> dict[str, Result]:
    results = {}
    for name, stage in chosen.items():
        print(f"\n==> {name}", flush=True)
        results[name] = timed(stage)
    return results


def side_by_side(chosen: dict[str, Stage]) -> dict[str, Result]:
    """Runs the longest stage beside the others, few of which use a second core. Output stays in order."""

    def logged(name: str) -> Result:
        with logs[name].open("ab") as output:
            return timed(chosen[name], output=output)

    with tempfile.TemporaryDirectory(prefix="nodepilot-logs-", ignore_cleanup_errors=True) as folder:
        logs = {name: Path(folder, name) for name in chosen}
        threads = ThreadPoolExecutor(2)
        try:
            longest_first = sorted(chosen, key=lambda name: name != _LONGEST_STAGE)
            running = {name: threads.submit(logged, name) for name in longest_first}
            return {name: follow(name, running[name], logs[name]) for name in chosen}
        finally:
            threads.shutdown(cancel_futures=True)


def follow(name: str, stage: Future[Result], log: Path) -> Result:
    """Shows what the stage has written so far, and the rest as it comes."""
    print(f"\n==> {name}", flush=True)
    log.touch()
    with log.open("rb") as output:
        has_ended = False
        while not has_ended:
            has_ended = bool(wait([stage], timeout=0.5).done)
            sys.stdout.buffer.write(output.read())
            sys.stdout.buffer.flush()
    return stage.result()


def main() -> int:
    bootstrap.prepare("development")
    selection = [argument for argument in sys.argv[1:] if argument != "--all"]
    chosen = stages(selection, "--all" in sys.argv)
    if selection:
        # A selection keeps the terminal, for the sake of --pdb.
        results = one_by_one(chosen)
    else:
        results = one_by_one({name: stage for name, stage in chosen.items() if name.startswith("get ")})
        results |= side_by_side({name: stage for name, stage in chosen.items() if name not in results})
    print("\n==> summary")
    for name, (passed, seconds) in results.items():
        print(f"{'ok' if passed else 'FAILED':<8}{name:<22}{seconds:5.0f} s")
    return 0 if all(passed for passed, _ in results.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
