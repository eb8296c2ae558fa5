"""What people see while the database is away or its disk is full."""

import sqlite3

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.db import OperationalError
from django.test import Client

pytestmark = pytest.mark.postgresql


def disk_full():
    error = OperationalError("database or disk is full")
    error.__cause__ = sqlite3.OperationalError()
    error.__cause__.sqlite_errorname = "SQLITE_FULL"
    return error


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (disk_full(), 503, "disk is full"),
        (OperationalError("connection to server at db.invalid failed"), 503, "database is unavailable"),
        (ValueError("a bug at db.invalid"), 500, "Something went wrong"),
    ],
)
def test_a_page_says_what_is_wrong_with_the_database(monkeypatch, error, status, text):
    def fail(_):
        raise error

    monkeypatch.setattr(SessionStore, "load", fail)
    client = Client(raise_request_exception=False)
    client.cookies["sessionid"] = "x" * 32

    page = client.get("/admin/")

    assert (page.status_code, text in page.text, "db.invalid" in page.text) == (status, True, False)
