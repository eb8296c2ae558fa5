"""Builds the wheel, installs it far from the checkout, and uses it as a newcomer would."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import chdir, suppress
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener
from zipfile import ZipFile

import psutil
from bootstrap import CHECKOUT, program, say

PATIENCE_SECONDS = 120


class CheckFailed(Exception):
    pass


class _Stylesheets(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.links: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "link" and attributes.get("rel") == "stylesheet":
            self.links.append(attributes.get("href") or "")


def install_wheel(folder: Path) -> Path:
    say("Building the wheel")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder / "dist", CHECKOUT)
    (wheel,) = (folder / "dist").glob("*.whl")
    check_contents(wheel)
    say(f"Installing {wheel.name}")
    venv.create(folder / "venv", symlinks=os.name != "nt", with_pip=True)
    pins = CHECKOUT / "requirements" / "runtime.txt"
    run(
        program(folder / "venv", "python"),
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--constraint",
        pins,
        wheel,
    )
    return program(folder / "venv", "nodepilot")


def check_contents(wheel: Path) -> None:
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    for name in ("designer.js", "designer.css", "LICENSES.txt"):
        if f"workflows/static/designer/{name}" not in names:
            raise CheckFailed(f"The wheel lacks the designer's {name}.")
    if stray := next((name for name in names if "node_modules" in name.split("/")), None):
        raise CheckFailed(f"The wheel holds {stray}.")


def check_server(nodepilot: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    say("Starting the server")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        server = subprocess.Popen(
            [nodepilot, "serve", "--port", str(port)],
            stdout=log,
            stderr=log,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            wait_until_ready(server, f"http://127.0.0.1:{port}/healthz/ready")
            check_login_page(f"http://127.0.0.1:{port}/admin/login/")
            fetch(f"http://127.0.0.1:{port}/static/designer/designer.js", "text/javascript")
            stop(server)
        except CheckFailed as error:
            log.seek(0)
            raise CheckFailed(f"{error}\nThe server's output:\n{log.read()}") from None
        finally:
            kill_tree(server)


def wait_until_ready(server: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None:
        try:
            fetch(url)
            return
        except CheckFailed:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
    raise CheckFailed(f"The server ended with exit code {server.returncode} before it was ready.")


def check_login_page(url: str) -> None:
    links = _Stylesheets(fetch(url, "text/html")).links
    if not links:
        raise CheckFailed(f"{url} links no stylesheet.")
    for link in links:
        fetch(urljoin(url, link), "text/css")
    say(f"The login page and its {len(links)} stylesheets load")


def stop(server: subprocess.Popen[bytes]) -> None:
    server.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
    try:
        code = server.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        raise CheckFailed(f"The server did not stop within {PATIENCE_SECONDS} seconds.") from None
    if code:
        raise CheckFailed(f"The server stopped with exit code {code}.")


def kill_tree(server: subprocess.Popen[bytes]) -> None:
    if server.poll() is None:
        root = psutil.Process(server.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def fetch(url: str, content_type: str = "") -> str:
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
            if content_type and response.headers.get_content_type() != content_type:
                raise CheckFailed(f"{url} is {response.headers.get_content_type()}, not {content_type}.")
            return str(response.read(), errors="replace")
    except OSError as error:
        raise CheckFailed(f"{url}: {error}") from None


def run(*command: str | Path) -> None:
    finished = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if finished.returncode:
        shown = " ".join(map(str, command))
        raise CheckFailed(f"`{shown}` ended with exit code {finished.returncode}:\n{finished.stdout}")


def main() -> None:
    # Neither the checkout's code nor a real installation's data may be within reach.
    for name in list(os.environ):
        if name.startswith(("NODEPILOT_", "DJANGO_", "PYTHONPATH")) and name != "NODEPILOT_PWSH":
            del os.environ[name]
    with (
        tempfile.TemporaryDirectory(prefix="nodepilot-wheel-", ignore_cleanup_errors=True) as folder,
        chdir(folder),
    ):
        os.environ["NODEPILOT_HOME"] = str(Path(folder, "home"))
        nodepilot = install_wheel(Path(folder))
        say("Running the help and an example")
        run(nodepilot, "--help")
        run(nodepilot, "run", CHECKOUT / "examples" / "hello.json")
        check_server(nodepilot)
    say("The wheel works")


if __name__ == "__main__":
    try:
        main()
    except CheckFailed as failure:
        sys.exit(str(failure))
