"""Keeps a copy of an empty throwaway store, since migrating one takes longer than most runs do."""

import hashlib
import inspect
import os
import sqlite3
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models.signals import post_migrate
from platformdirs import user_cache_path

from nodepilot.home import is_throwaway


@contextmanager
def cached_throwaway_store() -> Iterator[bool]:
    """Goes around migrating, and tells whether that is done. An installation's database is never cached."""
    store = Path(connection.settings_dict["NAME"])
    if is_throwaway(settings.NODEPILOT_HOME) and connection.vendor == "sqlite" and not store.exists():
        with cached(store, user_cache_path("nodepilot", appauthor=False)) as was_restored:
            yield was_restored
    else:
        yield False


@contextmanager
def cached(store: Path, folder: Path) -> Iterator[bool]:
    """Fills `store` from the folder before the block or, failing that, the folder from it afterwards.

    A cache that is damaged or cannot be written only costs time.
    """
    copy = folder / f"empty-store-{_digest_of_migrations()}"
    was_restored = _restore(copy, store)
    yield was_restored
    if not was_restored:
        with suppress(OSError, sqlite3.Error):
            _keep(store, copy)


def _restore(copy: Path, store: Path) -> bool:
    with suppress(OSError):
        checksum, _, content = copy.read_bytes().partition(b"\n")
        # Under sudo, the cache may be that of another user, who could have put runs in it.
        is_ours = sys.platform == "win32" or copy.stat().st_uid == os.geteuid()
        if is_ours and checksum == _checksum(content):
            store.write_bytes(content)
            return True
    store.unlink(missing_ok=True)
    return False


def _keep(store: Path, copy: Path) -> None:
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Renamed into place, so that a command which starts meanwhile finds all of it or nothing.
    with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
        draft = Path(folder, copy.name)
        with closing(sqlite3.connect(store)) as source:
            source.execute("VACUUM INTO ?", [str(draft)])
        content = draft.read_bytes()
        draft.write_bytes(_checksum(content) + b"\n" + content)
        draft.replace(copy)
    for outdated in set(copy.parent.glob("empty-store-*")) - {copy}:
        outdated.unlink()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _digest_of_migrations() -> str:
    digest = hashlib.sha256(f"{django.__version__} {sqlite3.sqlite_version}".encode())
    for app in apps.get_app_configs():
        for path in sorted(Path(app.path).glob("migrations/*.py")):
            digest.update(f"{app.label} {path.name}".encode() + path.read_bytes())
    # These put in the first rows, such as the roles and the root folder.
    for _key, receiver, *_ in post_migrate.receivers:
        function: Any = receiver() if isinstance(receiver, weakref.ref) else receiver
        digest.update(Path(inspect.getfile(function)).read_bytes())
    return digest.hexdigest()[:16]
