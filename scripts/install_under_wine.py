"""Installs the checkout's wheel into a Windows Python that runs under Wine, for tests/wine.

It prints, as JSON, the command of that Python and the variables that it needs. All but the wheel is kept in
the folder for the next time. Exit code 77 means that this machine cannot have Wine.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bootstrap import CHECKOUT, ensure_debian_packages, say

CANNOT_HERE = 77
_ASSEMBLER, _LINKER = "x86_64-w64-mingw32-as", "x86_64-w64-mingw32-ld"
_SECONDS_FOR_ONE_COMMAND = 600


def has_wine() -> bool:
    if all(map(shutil.which, ("wine", _LINKER))):
        return True
    return ensure_debian_packages("wine", "wine64", "binutils-mingw-w64-x86-64")


def variables_for(folder: Path) -> dict[str, str]:
    python = f"Z:{folder / 'windows-python'}".replace("/", "\\")
    return {
        "WINEPREFIX": str(folder / "prefix"),
        "WINEARCH": "win64",
        "WINEDEBUG": "-all",
        # Otherwise Wine offers to download .NET and a browser, and adds entries to the desktop's menus.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=",
        "WINEPATH": rf"{python};{python}\Library\bin",
        "DISPLAY": "",
    }


def fetch(tool: str, folder: Path) -> Path:
    if not (folder / tool).exists():
        say(f"Fetching {tool} into {folder}")
        run(sys.executable, CHECKOUT / "scripts/fetch_tool.py", tool, folder / tool)
    return folder / tool


def make_prefix(prefix: Path) -> None:
    done = prefix / "ready"
    if done.exists():
        return
    say(f"Making a Wine prefix in {prefix}")
    run("wine", "wineboot", "--init")
    run("wine", "winecfg", "-v", "win10")
    library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
    if not library.exists():
        _link_random_numbers(library)
    done.touch()


def _link_random_numbers(library: Path) -> None:
    """Wheels built with Rust need `ProcessPrng`, which Wine 8 has only under an older name."""
    with tempfile.TemporaryDirectory() as folder:
        exports, empty = Path(folder, "exports.def"), Path(folder, "empty.o")
        exports.write_text(f"LIBRARY {library.name}\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run(_ASSEMBLER, "-o", empty, os.devnull)
        run(_LINKER, "--shared", "-e", "0", "-o", library, empty, exports)


def make_environment(python: Path, environment: Path) -> Path:
    """As on Windows, its python.exe is a launcher, which starts the real one as a child."""
    launcher = environment / "Scripts/python.exe"
    if not launcher.exists():
        run("wine", python / "python.exe", "-m", "venv", "--without-pip", f"Z:{environment}")
    return launcher


def install_wheel(uv: Path, environment: Path) -> None:
    """With uv, because pip would choose the dependencies for Linux."""
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT)
        (wheel,) = Path(folder).glob("*.whl")
        say(f"Installing {wheel.name} into {environment}")
        run(
            *(uv / "bin/uv", "pip", "install", "--python", sys.executable, "--link-mode=copy"),
            *("--python-platform=windows", "--python-version=3.11", "--only-binary=:all:"),
            *("--constraint", CHECKOUT / "requirements/runtime.txt", "--reinstall-package=nodepilot"),
            *("--target", environment / "Lib/site-packages", wheel),
        )


def run(*command: str | Path) -> None:
    # Pipes, since Python under Wine cannot start on every kind of standard stream.
    done = subprocess.run(
        command, input="", capture_output=True, errors="replace", timeout=_SECONDS_FOR_ONE_COMMAND
    )
    if done.returncode:
        shown = " ".join(map(str, command))
        sys.exit(f"`{shown}` ended with exit code {done.returncode}:\n{done.stdout}{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.absolute()
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or not has_wine():
        say("This needs Linux on x86-64, with Wine and the MinGW binutils.")
        sys.exit(CANNOT_HERE)
    folder.mkdir(parents=True, exist_ok=True)
    variables = variables_for(folder)
    os.environ.update(variables)
    make_prefix(folder / "prefix")
    launcher = make_environment(fetch("windows-python", folder), folder / "venv")
    install_wheel(fetch("uv", folder), folder / "venv")
    print(json.dumps({"python": ["wine", str(launcher)], "variables": variables}))


if __name__ == "__main__":
    main()
