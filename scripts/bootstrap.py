"""Keeps the checkout's `.venv` ready, with the standard library alone.

This file, serve.py and test.py keep to Python 3.6's syntax, so that an old Python gets to the message below.
"""

import hashlib
import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"NodePilot needs Python 3.11 or newer, but {sys.executable} is {sys.version.split()[0]}.")


def program(environment: Path, name: str) -> Path:
    return environment / "Scripts" / f"{name}.exe" if os.name == "nt" else environment / "bin" / name


CHECKOUT = Path(__file__).resolve().parents[1]
VENV = CHECKOUT / ".venv"
PYTHON = program(VENV, "python")

NODE_FOLDER = VENV / "tools" / "node" / ("" if os.name == "nt" else "bin")

ACTIONLINT_FOLDER = VENV / "tools" / "actionlint" / "bin"

_STATE = VENV / "nodepilot-setup.json"
_FETCH_SECONDS = 600
# Chromium without a window, which spares the browser tests a third of their CPU time.
_HEADLESS_SHELL = "chromium-headless-shell"
_DOMAIN_PACKAGES = (
    *("samba", "samba-ad-provision", "samba-dsdb-modules", "samba-vfs-modules", "winbind", "ldb-tools"),
    *("iproute2", "faketime", "gcc", "libkrb5-dev", "python3-dev"),
)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def prepare(pins: str) -> None:
    """Install `requirements/PINS.txt` and the checkout, unless that is done. Exits if it cannot."""
    wanted = {"checkout": str(CHECKOUT), "inputs": _digest_of_inputs(), "pins": pins}
    try:
        with _one_at_a_time():
            state = _read_state()
            # An environment holds absolute paths, and an interrupted pip leaves half a package behind.
            if (
                state.get("checkout") != str(CHECKOUT)
                or "unfinished" in state
                or not _python_can("import pip")
            ):
                state = _create()
            is_current = state in (wanted, wanted | {"pins": "development"})
            if not (is_current and program(VENV, "nodepilot").exists()):
                _install(wanted, state)
    except OSError as error:
        sys.exit(f"Cannot set up {VENV}: {error}")


def ensure_powershell() -> bool:
    names = ["pwsh", "powershell"] if os.name == "nt" else ["pwsh"]
    if os.environ.get("NODEPILOT_PWSH", "").strip() or any(map(shutil.which, names)):
        return True
    return _fetch("powershell")


def ensure_postgresql() -> bool:
    is_installed = "from tests.support.postgres import installed_binaries; assert installed_binaries()"
    return _python_can(f"import sys; sys.path.insert(0, {str(CHECKOUT)!r}); {is_installed}") or _fetch(
        "postgresql"
    )


def ensure_node() -> bool:
    """The designer's tools need Node 20.11 or newer."""
    is_recent = "const [a, b] = process.versions.node.split('.'); process.exit(a * 100 + +b >= 2011 ? 0 : 1)"
    if shutil.which("npm") and _succeeds("node", "--eval", is_recent):
        return True
    return _fetch("node")


def ensure_actionlint() -> bool:
    return shutil.which("actionlint") is not None or _fetch("actionlint")


def ensure_chromium() -> bool:
    if any(map(shutil.which, (_HEADLESS_SHELL, "chromium", "chromium-browser"))):
        return True
    # Debian's package brings the system libraries along. Ubuntu's is only a pointer to a snap.
    if _is_root_on_debian() and ensure_debian_packages(_HEADLESS_SHELL):
        return True
    return _succeeds(str(program(VENV, "playwright")), "install", "--only-shell", "chromium")


def offer_domain_controller() -> bool:
    """Gets Samba and the Kerberos extra where it can. Without them, their tests skip and say so."""
    if not ensure_debian_packages(*_DOMAIN_PACKAGES) or _python_can("import gssapi, krb5"):
        return True
    say("Compiling requirements/kerberos.txt")
    install = [str(PYTHON), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    with _one_at_a_time():
        # Optimising would take several times as long.
        return _succeeds("env", "CFLAGS=-O0", *install, "-r", str(CHECKOUT / "requirements/kerberos.txt"))


def ensure_debian_packages(*names: str) -> bool:
    """Whether all of them are installed afterwards. Installing one takes root on Debian."""
    missing = [name for name in names if not _is_debian_package_installed(name)]
    if not missing:
        return True
    if not _is_root_on_debian():
        say(f"Only root on Debian can install these packages: {' '.join(missing)}")
        return False
    say(f"Installing Debian's packages: {' '.join(missing)}")
    install = ("apt-get", "install", "--yes", "--quiet", "--no-install-recommends", *missing)
    with _one_at_a_time():
        return _succeeds("apt-get", "update", "--quiet") and _succeeds(*install)


def _is_debian_package_installed(name: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", name]
    try:
        return subprocess.run(query, capture_output=True).stdout.startswith(b"installed")
    except OSError:
        return False


def _is_root_on_debian() -> bool:
    with suppress(OSError):
        is_debian = platform.freedesktop_os_release()["ID"] == "debian"
        return is_debian and os.geteuid() == 0 and shutil.which("apt-get") is not None
    return False


def _succeeds(*command: str) -> bool:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    try:
        return subprocess.call(command, env=environment, timeout=_FETCH_SECONDS) == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _create() -> dict[str, str]:
    if not all(map(importlib.util.find_spec, ["venv", "ensurepip"])):
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        sys.exit(f"This Python cannot make virtual environments. On Debian or Ubuntu: apt install {package}")
    import venv

    say(f"Making a virtual environment in {VENV}")
    try:
        venv.create(VENV, clear=True, symlinks=os.name != "nt", with_pip=True)
    except (subprocess.CalledProcessError, ValueError) as error:
        sys.exit(f"Cannot make a virtual environment: {error}")
    return {"checkout": str(CHECKOUT)}


def _install(wanted: dict[str, str], before: dict[str, str]) -> None:
    say(f"Installing requirements/{wanted['pins']}.txt")
    _STATE.write_text(json.dumps(before | {"unfinished": "pip"}))
    options = [
        "--quiet",
        "--disable-pip-version-check",
        "-r",
        f"requirements/{wanted['pins']}.txt",
        "-e",
        ".",
    ]
    if wanted["pins"] == "development":
        options.append("--no-compile")  # The checks compile what they import, which is a small part.
    code = subprocess.call([PYTHON, "-I", "-m", "pip", "install", *options], cwd=CHECKOUT)
    # When pip gives up by itself, as it does without a network, what was installed before still works.
    if code >= 0:
        _STATE.write_text(json.dumps(before if code else wanted))
    if code:
        sys.exit("The dependencies could not be installed. Fix what pip reports above, then run this again.")


def _fetch(tool: str) -> bool:
    folder = VENV / "tools" / tool
    with _one_at_a_time(), suppress(subprocess.TimeoutExpired):
        if not folder.exists():
            say(f"Fetching {tool} into {folder}")
            subprocess.call(
                [PYTHON, "-I", CHECKOUT / "scripts/fetch_tool.py", tool, folder], timeout=_FETCH_SECONDS
            )
    return folder.exists()


def _read_state() -> dict[str, str]:
    try:
        return dict(json.loads(_STATE.read_bytes()))
    except FileNotFoundError:
        return {"checkout": str(CHECKOUT)}  # One that was made by hand is kept, if it works.
    except (ValueError, TypeError):
        return {}


def _digest_of_inputs() -> str:
    inputs = [CHECKOUT / "pyproject.toml", *sorted(CHECKOUT.glob("requirements/*.txt"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()


def _python_can(code: str) -> bool:
    # Without its pyvenv.cfg, the interpreter would be the system's, and pip would install there.
    code = f"import sys; assert sys.prefix != sys.base_prefix and sys.version_info >= (3, 11); {code}"
    try:
        return subprocess.run([PYTHON, "-I", "-c", code], capture_output=True).returncode == 0
    except OSError:
        return False


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """A second script would take the first one's work for half-made, and delete it."""
    with open(__file__, "rb", buffering=0) as file:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**30)  # A locked byte cannot be read, so this locks one past the end.
            while True:
                with suppress(OSError):  # Each call gives up after ten seconds.
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
        else:
            import fcntl

            with suppress(OSError):  # NFS locks only files that are open for writing.
                fcntl.flock(file, fcntl.LOCK_EX)
        yield
