"""Sets up what is missing, then runs every check. Given arguments, it runs only pytest, with them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import bootstrap

_NO_TESTS_SELECTED = 5


def run(name: str, *arguments: str, also_fine: int = 0, **variables: str) -> bool:
    """Runs one of the environment's programs, away from any real installation's home and database."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if key == "NODEPILOT_PWSH" or not key.startswith(("NODEPILOT_", "DJANGO_"))
    }
    path = os.pathsep.join([str(bootstrap.PYTHON.parent), str(bootstrap.NODE_FOLDER), *os.get_exec_path()])
    command = [str(bootstrap.program(bootstrap.VENV, name)), *arguments]
    with tempfile.TemporaryDirectory(prefix="nodepilot-check-", ignore_cleanup_errors=True) as home:
        environment = inherited | variables | {"NODEPILOT_HOME": home, "PATH": path}
        try:
            return subprocess.call(command, cwd=bootstrap.CHECKOUT, env=environment) in (0, also_fine)
        except OSError as error:
            bootstrap.say(f"Cannot run {name}: {error.strerror}. Delete {bootstrap.VENV} to start afresh.")
            return False


def stages(pytest_arguments: list[str]) -> dict[str, Callable[[], bool]]:
    tools = {
        "get PowerShell": bootstrap.ensure_powershell,
        "get PostgreSQL": bootstrap.ensure_postgresql,
        "get Chromium": bootstrap.ensure_chromium,
    }
    # The tests spend much of their time waiting for other processes, so more than one a core pays off.
    in_parallel = f"--numprocesses={min((os.cpu_count() or 1) + 2, 8)} --dist=loadfile --durations=10"
    pytest = partial(run, "pytest", *pytest_arguments, PYTEST_ADDOPTS="" if pytest_arguments else in_parallel)
    tests: dict[str, Callable[[], bool]] = {
        "pytest on SQLite": pytest,
        "pytest on PostgreSQL": partial(
            pytest,
            NODEPILOT_TEST_DATABASE="postgresql",
            # This pass keeps only the tests that use a database, and a selection may have none.
            also_fine=_NO_TESTS_SELECTED if pytest_arguments else 0,
        ),
    }
    if pytest_arguments:
        return {**tools, **tests}
    return {
        **tools,
        "ruff check": partial(run, "ruff", "check"),
        "ruff format": partial(run, "ruff", "format", "--check"),
        "mypy": partial(run, "mypy"),
        "lint-imports": partial(run, "lint-imports", "--no-logo"),
        "get Node": bootstrap.ensure_node,
        "designer types": partial(run, "python", "scripts/check_designer.py", "types"),
        "designer lint": partial(run, "python", "scripts/check_designer.py", "lint"),
        "designer bundle": partial(run, "python", "scripts/check_designer.py", "bundle"),
        **tests,
        "wheel": partial(run, "python", "scripts/check_wheel.py"),
    }


def main() -> int:
    bootstrap.prepare("development")
    summary = []
    all_passed = True
    for name, stage in stages(sys.argv[1:]).items():
        print(f"\n==> {name}", flush=True)
        started = time.monotonic()
        passed = stage()
        all_passed &= passed
        summary.append(f"{'ok' if passed else 'FAILED':<8}{name:<22}{time.monotonic() - started:5.0f} s")
    print("\n==> summary", *summary, sep="\n")
    return 0 if all_passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
