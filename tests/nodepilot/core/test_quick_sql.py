from datetime import timedelta

import pytest
from django.utils import timezone

from executions.models import Execution
from nodepilot.core import quick_sql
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
