import csv
import io
import uuid
from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from nodepilot.core import audit_export
from nodepilot.core.models import AuditEntry
from tests.support.admin import find, signed_in, text_of

pytestmark = [pytest.mark.django_db, pytest.mark.postgresql]

PAGE = "/admin/core/auditentry/"
BACKUP = uuid.UUID(int=7)


def entry(**fields):
    return AuditEntry.objects.create(**{"action": "workflow.save", "object_name": "Backup"} | fields)


@pytest.fixture
def browser(make_user):
    return signed_in(make_user("Admin"))


def download(browser, query=""):
    response = browser.get(f"{PAGE}export/?{query}")
    assert response.streaming
    return b"".join(response.streaming_content)


def rows_of(content):
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    return [row for row in rows if row["Action"] != "audit.export"]


def execute(sql):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(sql)


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored.save(),
        lambda stored: stored.delete(),
        lambda stored: AuditEntry.objects.update(actor="eve"),
        lambda stored: AuditEntry.objects.all().delete(),
        lambda stored: AuditEntry.objects.bulk_update([stored], ["actor"]),
    ],
)
def test_the_model_refuses_changes(change):
    with pytest.raises(TypeError, match="append-only"):
        change(entry())


@pytest.mark.parametrize("statement", ["update", "delete", "bypass"])
def test_the_database_refuses_changes(statement):
    entry()
    bypass = {
        "sqlite": "INSERT OR REPLACE INTO core_auditentry SELECT * FROM core_auditentry",
        "postgresql": "TRUNCATE core_auditentry CASCADE",
    }
    sql = {"update": "UPDATE core_auditentry SET actor = 'eve'", "delete": "DELETE FROM core_auditentry"}

    with pytest.raises(IntegrityError, match="append-only"):
        execute(sql.get(statement, bypass[connection.vendor]))


@pytest.mark.django_db(transaction=True)
def test_flushing_the_database_works_and_leaves_the_log_guarded():
    entry()

    call_command("flush", interactive=False, inhibit_post_migrate=False)

    assert not AuditEntry.objects.exists()
    entry()
    with pytest.raises(IntegrityError, match="append-only"):
        execute("DELETE FROM core_auditentry")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("actor=ann", "a"),
        ("actor=(system)", "c"),
        ("action=workflow", "ba"),
        ("action=workflow.run", "b"),
        ("object=back", "ba"),
        (f"object={BACKUP}", "a"),
        ("since=2025-03-02&until=2025-03-02", "b"),
        ("actor=anna&action=token", ""),
        ("q=deploy", "c"),
    ],
)
def test_the_list_and_the_export_apply_the_same_filters(browser, settings, query, found):
    settings.TIME_ZONE = "Europe/Vienna"
    entry(detail="a", actor="ann", object_id=BACKUP, at=datetime(2025, 3, 1, 22, 59, tzinfo=UTC))
    entry(detail="b", actor="anna", action="workflow.run", at=datetime(2025, 3, 1, 23, tzinfo=UTC))
    entry(detail="c", action="token.revoke", object_name="deploy", at=datetime(2025, 3, 2, 23, tzinfo=UTC))

    page = browser.get(f"{PAGE}?{query}")

    assert "".join(find(page, "//td[@class='field-details']/text()")) == found
    link = find(page, "//a[.='Export as CSV']/@href")[0]
    assert "".join(row["Detail"] for row in rows_of(download(browser, link.partition("?")[2]))) == found


@pytest.mark.parametrize("query", ["since=soon", "until=9999-12-31", "actor=%00", "detail__contains=a"])
def test_a_bad_filter_exports_nothing(browser, query):
    assert browser.get(f"{PAGE}export/?{query}").status_code in (302, 400)
    assert not AuditEntry.objects.exists()


def test_a_bad_filter_is_pointed_out(browser):
    assert "Enter a valid date" in text_of(browser.get(f"{PAGE}?since=soon"))


def test_the_export_is_audited_with_its_filters(browser):
    download(browser, "action=token")

    assert AuditEntry.objects.values_list("actor", "action", "detail").get() == (
        "admin",
        "audit.export",
        "action: token",
    )


def test_only_those_who_may_read_the_log_export_it(make_user):
    assert signed_in(make_user("Operator")).get(f"{PAGE}export/").status_code == 403


def test_the_export_has_every_entry_once_even_when_times_are_equal(browser, monkeypatch):
    monkeypatch.setattr(audit_export, "_ENTRIES_PER_QUERY", 2)
    for n, name in enumerate("abcdefg"):
        entry(detail=name, at=datetime(2025, 3, 1 + n // 3, tzinfo=UTC))

    assert sorted(row["Detail"] for row in rows_of(download(browser))) == list("abcdefg")


def test_the_export_keeps_accents_quotes_and_lines_for_excel(browser):
    entry(object_name="Größe", detail='said "no",\nthen left')

    content = download(browser)

    assert content.startswith(b'\xef\xbb\xbf"Time",')
    assert [(row["Object"], row["Detail"]) for row in rows_of(content)] == [
        ("Größe", 'said "no",\nthen left')
    ]


@pytest.mark.parametrize(
    "cell",
    ["=1+1", "+1", "-1", "@A1", " =1", "\t1", "＝1", "007", "1e5", "1-2", "Mar 5", "TRUE", "#N/A", "'a"],
)
def test_what_a_spreadsheet_would_interpret_is_marked_as_text(browser, cell):
    entry(actor=cell, object_name=cell, detail=cell)

    [row] = rows_of(download(browser))

    assert row["Actor"] == row["Object"] == row["Detail"] == f"'{cell}"


def test_no_formula_begins_where_another_list_separator_splits_a_cell():
    assert audit_export.as_text('a;=1;"@b\n-c') == "a;'=1;'\"@b\n'-c"
