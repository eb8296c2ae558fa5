"""A throwaway PostgreSQL server on a free loopback port."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
from psycopg import sql

OLDEST_VERSION = 14
FETCHED = Path(sys.prefix, "tools", "postgresql")
_FETCHED_BINARIES = FETCHED / ("Library/bin" if os.name == "nt" else "bin")
_FETCH_TOOL = Path(__file__).parents[2] / "scripts" / "fetch_tool.py"
# Plain "C" would fold the case of ASCII letters only, unlike a production database.
_LOCALE = {"darwin": "en_US.UTF-8", "win32": "en-US"}.get(sys.platform, "C.UTF-8")


class PostgresServer:
    """`stop` deletes the data; `restart` keeps data and port, and drops every connection."""

    def __init__(self, fsync: bool = False) -> None:
        self._fsync = fsync
        self._password = secrets.token_hex(16)
        self._folder: Path | None = None

    def __enter__(self) -> "PostgresServer":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._folder:
            raise RuntimeError("This PostgreSQL server is already running.")
        self._folder = Path(tempfile.mkdtemp(prefix="nodepilot-postgres-"))
        try:
            self._create_cluster()
            self._control("start")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if not self._folder:
            return
        try:
            if (self._folder / "data" / "postmaster.pid").exists():
                self._control("stop", "--mode=immediate")
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def restart(self) -> None:
        self._control("restart", "--mode=fast")

    @contextmanager
    def down(self, crash: bool = False) -> Iterator[None]:
        self._control("stop", "--mode=immediate" if crash else "--mode=fast")
        try:
            yield
        finally:
            self._control("start")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres:{self._password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, name: str, template: str = "template1") -> str:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(
                sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*map(sql.Identifier, (name, template)))
            )
        return self.url(name)

    def _create_cluster(self) -> None:
        password_file = self._folder / "password"
        password_file.write_text(self._password)
        if account := _account():
            for path in (self._folder, password_file):
                os.chown(path, account["user"], account["group"])
        self._binaries = installed_binaries() or self._fetched_binaries()
        options = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={password_file}"]
        self._run("initdb", *options, "--encoding=UTF8", f"--locale={_LOCALE}", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if self._fsync else "off",
            "timezone": "UTC",
        }
        with (self._folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def _fetched_binaries(self) -> Path:
        if not _FETCHED_BINARIES.is_dir():
            raise RuntimeError(f"Install PostgreSQL {OLDEST_VERSION} or newer, or run scripts/test.py.")
        if _version(_FETCHED_BINARIES):
            return _FETCHED_BINARIES
        # The server's account cannot enter the checkout. A plain copy would still look for its
        # time zones there, so the same packages are installed again from the cache.
        copy = self._folder / "postgresql"
        command = [sys.executable, _FETCH_TOOL, "postgresql", copy, "--like", FETCHED]
        subprocess.run(command, check=True, umask=0o022)
        return copy / "bin"

    def _control(self, *arguments: str) -> None:
        self._run("pg_ctl", *arguments, "--wait", f"--log={self._folder / 'server.log'}")

    def _run(self, program: str, *arguments: str) -> None:
        # A file, since on Windows the server would inherit a pipe and keep it open.
        with (self._folder / f"{program}.log").open("w") as log:
            finished = subprocess.run(
                [self._binaries / program, f"--pgdata={self._folder / 'data'}", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                # Without a locale in its environment, the server refuses to start on macOS.
                env={name: value for name, value in os.environ.items() if not name.startswith("PG")}
                | {"LC_ALL": "C"},
                **_account(),
            )
        if finished.returncode:
            logs = [path.read_text(errors="replace")[-2000:] for path in self._folder.glob("*.log")]
            raise RuntimeError("\n".join([f"{program} failed:", *logs]))


@cache
def installed_binaries() -> Path | None:
    """The folder of a PostgreSQL server that is installed and recent enough: PATH's, else the newest."""
    on_path = shutil.which("initdb")
    if on_path and _version(folder := Path(on_path).resolve().parent) >= OLDEST_VERSION:
        return folder
    patterns = [
        "usr/lib/postgresql/*/bin",
        "usr/pgsql-*/bin",
        "opt/homebrew/opt/postgresql*/bin",
        "usr/local/opt/postgresql*/bin",
        "Program Files/PostgreSQL/*/bin",
    ]
    found = [(_version(folder), folder) for pattern in patterns for folder in Path("/").glob(pattern)]
    version, folder = max(found, default=(0, None))
    return folder.absolute() if version >= OLDEST_VERSION else None


def _version(binaries: Path) -> int:
    """The major version, or 0 if the server's account cannot run a server from that folder."""
    try:
        command = [binaries / "postgres", "--version"]
        finished = subprocess.run(command, capture_output=True, text=True, cwd="/", **_account())
    except OSError:
        return 0
    found = re.search(r"\(PostgreSQL\) (\d+)", finished.stdout)
    return int(found[1]) if found else 0


def _account() -> dict:
    """The `subprocess` options that leave root, whom PostgreSQL refuses."""
    if os.name == "nt" or os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
