from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from executions.models import Execution
from nodepilot.core import quick_sql
from nodepilot.core.models import SentForm
from tests.support.api import stored_run, stored_workflow

pytestmark = [pytest.mark.django_db, pytest.mark.postgresql]
COLUMNS = ("pk", "created_at", "is_detached", "approved_uses")


def test_a_compiled_query_gives_what_the_orm_gives_and_is_built_once_per_shape():
    workflow, built = stored_workflow(), []
    runs = [stored_run(workflow, "Failed", approved_uses=[number]) for number in range(3)]

    def build(ids, before, status):
        built.append(status)
        return Execution.objects.filter(pk__in=ids, created_at__lt=before, status=status).values_list(
            *COLUMNS
        )

    query = quick_sql.compiled(build)
    later = timezone.now() + timedelta(seconds=1)
    answers = [query([run.pk], later, "Failed") for run in runs]

    assert answers == [list(Execution.objects.filter(pk=run.pk).values_list(*COLUMNS)) for run in runs]
    assert query([runs[0].pk], runs[0].created_at, "Failed") == query([runs[0].pk], later, "Paused") == []
    assert (query([], later, "Failed"), built) == ([], ["Failed", "Paused"])


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "text", ["%s 100% '\" \0 \ud800 時", "ASCII \0", "\\u0000", "\ud800", "時"], ids=ascii
)
def test_updates_store_any_text_and_time_as_the_orm_does(count, text):
    workflow, now = stored_workflow(), timezone.now()
    runs = [stored_run(workflow, "Running") for _ in range(count + 1)]

    quick_sql.update(
        Execution, {run.pk: {"error_message": text, "wake_at": now, "owner": None} for run in runs[1:]}
    )

    stored = Execution.objects.filter(error_message=text, wake_at=now)
    assert set(stored) == set(runs[1:])


@pytest.mark.parametrize("text", ["%s 100% '\" \\ 時", "\0", "$1"], ids=ascii)
def test_texts_stay_texts_as_constants_and_as_variables(text):
    workflow = stored_workflow()
    runs = [stored_run(workflow, "Failed", error_message=each) for each in (text, "other", "other")]
    query = quick_sql.compiled(
        lambda ids, error: Execution.objects.filter(pk__in=ids, error_message=error).values_list("pk")
    )
    ids = [run.pk for run in runs]

    assert query(ids, text) == query(ids[:2], quick_sql.Text(text)) == [(ids[0],)]
    assert query(ids[:2], quick_sql.Text("other")) == [(ids[1],)]


@pytest.mark.only_postgresql
def test_a_plan_made_for_an_empty_table_does_not_stay_while_it_grows(monkeypatch):
    def whole_reads():
        with connection.cursor() as cursor:
            cursor.execute("SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'core_sentform'")
            return cursor.fetchone()[0]

    monkeypatch.setattr(quick_sql, "_PLAN_SECONDS", -1)
    query = quick_sql.compiled(lambda digest: SentForm.objects.filter(pk=digest).values_list("pk"))
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO core_sentform VALUES ('0', now(), '', '[]'); ANALYZE core_sentform")
        connection.connection.plans_expire_at = 0
        at_first = whole_reads()
        query(quick_sql.Text("1"))
        cursor.execute("INSERT INTO core_sentform SELECT n, now(), '', '[]' FROM generate_series(1, 5000) n")

    assert query(quick_sql.Text("1")) == [("1",)]
    assert whole_reads() == at_first + 1
