"""The copy of an empty store that spares `nodepilot run` its migrations."""

import os
import sqlite3
from contextlib import closing

import pytest
from django.apps import apps
from django.db.models.signals import post_migrate

from nodepilot.server import store_cache


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def starts_migrated(tmp_path, cache):
    """Migrates a new store and then uses it. Tells whether the cache had done the migrating."""

    def start():
        store = tmp_path / f"{len(list(tmp_path.iterdir()))}.sqlite3"
        with store_cache.cached(store, cache) as was_there:
            assert was_there == store.exists()
            with closing(sqlite3.connect(store)) as database:
                database.execute("PRAGMA journal_mode=WAL")
                database.execute("CREATE TABLE IF NOT EXISTS django_migrations (name)")
        with closing(sqlite3.connect(store)) as database:
            database.execute("CREATE TABLE runs (secret)")  # Fails if an earlier use came along.
        return was_there

    return start


def test_only_the_first_store_is_migrated_from_nothing(starts_migrated):
    assert [starts_migrated() for _ in range(3)] == [False, True, True]


def test_a_changed_migration_replaces_the_copy(starts_migrated, cache, tmp_path, monkeypatch):
    (folder := tmp_path / "migrations").mkdir()
    monkeypatch.setattr(apps.get_app_config("triggers"), "path", str(tmp_path))
    (folder / "0001_initial.py").write_text("before")
    starts_migrated()

    (folder / "0001_initial.py").write_text("after")

    assert [starts_migrated(), starts_migrated()] == [False, True]
    assert len(list(cache.iterdir())) == 1


def test_a_change_in_what_follows_the_migrations_replaces_the_copy(starts_migrated):
    def add_rows(**_): ...

    starts_migrated()
    post_migrate.connect(add_rows)

    assert [starts_migrated(), starts_migrated()] == [False, True]
    post_migrate.disconnect(add_rows)


@pytest.mark.parametrize("kept_bytes", [0, 50, 5000])
def test_a_damaged_copy_is_made_again(starts_migrated, cache, kept_bytes):
    starts_migrated()
    (copy,) = cache.iterdir()
    copy.write_bytes(copy.read_bytes()[:kept_bytes])

    assert [starts_migrated(), starts_migrated()] == [False, True]


def test_a_cache_that_cannot_be_written_is_done_without(starts_migrated, cache):
    cache.write_text("not a folder")

    assert [starts_migrated(), starts_migrated()] == [False, False]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX owners")
def test_another_users_copy_is_not_used(starts_migrated, monkeypatch):
    starts_migrated()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)

    assert not starts_migrated()
