"""Checks the designer's source, and that the committed bundle was built from it. Needs Node on the PATH."""

import argparse
import filecmp
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import playwright
from bootstrap import CHECKOUT, say

SOURCE = CHECKOUT / "workflows" / "designer"
BUNDLE = CHECKOUT / "workflows" / "static" / "designer"


def run(name: str, *arguments: str, folder: Path | None = None) -> bool:
    if (path := shutil.which(name, path=folder)) is None:
        sys.exit(f"{name} is not on the PATH. scripts/test.py fetches Node.")
    return subprocess.call([path, *arguments], cwd=SOURCE) == 0


def has_locked_packages() -> bool:
    try:
        installed = json.loads((SOURCE / "node_modules" / ".package-lock.json").read_bytes())["packages"]
    except (OSError, ValueError):
        return False
    locked = json.loads((SOURCE / "package-lock.json").read_bytes())["packages"]
    # The optional ones are for other platforms.
    needed = {name for name, package in locked.items() if name and not package.get("optional")}
    return needed <= installed.keys() and all(
        package["version"] == locked.get(name, {}).get("version") for name, package in installed.items()
    )


def bundle_is_current() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        if not run("node", "build.mjs", folder):
            return False
        names = sorted({path.name for each in (Path(folder), BUNDLE) for path in each.iterdir()})
        _, changed, one_sided = filecmp.cmpfiles(folder, BUNDLE, names, shallow=False)
    if stale := changed + one_sided:
        say(f"Out of date in {BUNDLE}: {', '.join(stale)}. Run `npm run build` in {SOURCE}, and commit.")
    return not stale


def tests_pass() -> bool:
    # The code under test needs Node 22, which the one on the PATH need not be. Playwright brings its own.
    return run("node", "test.mjs", folder=Path(playwright.__file__).parent / "driver")


CHECKS = {
    "types": lambda: run("npm", "exec", "--no", "--", "tsc"),
    "lint": lambda: run("npm", "exec", "--no", "--", "biome", "check", "--error-on-warnings"),
    "tests": tests_pass,
    "bundle": bundle_is_current,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    check = CHECKS[parser.parse_args().check]
    is_ready = has_locked_packages() or run("npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts")
    return 0 if is_ready and check() else 1


if __name__ == "__main__":
    sys.exit(main())
