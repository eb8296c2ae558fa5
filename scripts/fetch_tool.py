"""Installs a program from conda-forge into a folder. Runs in the virtual environment."""

import argparse
import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from rattler import PrefixRecord, RepoDataRecord, Subdir, VirtualPackage, install, solve

PACKAGES = {
    "powershell": "powershell 7.6.*",
    "postgresql": "postgresql 17.*",
    "node": "nodejs 22.*",
    "actionlint": "actionlint 1.*",
    "uv": "uv",
    "windows-python": "python 3.11.*",
}


async def fetch(tool: str, folder: Path, like: Path | None) -> None:
    records: Sequence[RepoDataRecord]
    platform = Subdir("win-64") if tool == "windows-python" else None
    if like:
        records = [PrefixRecord.from_path(path) for path in like.glob("conda-meta/*.json")]
    elif platform:
        records = await solve(["conda-forge"], [PACKAGES[tool]], platforms=[platform, Subdir("noarch")])
    else:
        records = await solve(["conda-forge"], [PACKAGES[tool]], virtual_packages=VirtualPackage.detect())
    # Packages record the folder's path, so they are told the final one while they land beside it.
    # The rename means that an interrupted fetch never looks finished.
    draft = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    await install(
        list(records),
        draft,
        platform=platform,
        alternative_target_prefix=folder,
        show_progress=sys.stderr.isatty(),
    )
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=PACKAGES)
    parser.add_argument("folder", type=Path, help="replaced if it exists")
    parser.add_argument("--like", type=Path, help="take the packages of this earlier fetch, from the cache")
    options = parser.parse_args()
    if options.folder.exists() and not (options.folder / "conda-meta").is_dir():
        parser.error(f"{options.folder} exists and is not an earlier fetch")
    try:
        asyncio.run(fetch(options.tool, options.folder.absolute(), options.like))
    except Exception as error:  # rattler's errors share no base class
        print(f"Could not fetch {options.tool}: {error}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads outlive the call, and may crash an interpreter that is shutting down.
    os._exit(main())
