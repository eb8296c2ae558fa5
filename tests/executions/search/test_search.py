"""With small batches, so that a few runs fill several blocks."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from executions import verbs
from executions.cluster import chores
from executions.models import Execution
from executions.models.search import SearchBitmap, SearchBlock
from executions.search import finding, index, indexing
from executions.search.finding import Search
from nodepilot.core import bulk
from nodepilot.operations.retention import prune
from tests.support.admin import find, granted, make_workflow, run_url, text_of
from tests.support.api import Api, stored_run, unsaved_run
from tests.support.engine import set_global
from workflows.definition.values import compact
from workflows.models import Workflow
from workflows.rights import Rights

pytestmark = pytest.mark.postgresql

LIST = run_url("changelist")


@pytest.fixture(autouse=True)
def small(monkeypatch, db):
    monkeypatch.setattr(index, "BATCH_RUNS", 4)
    monkeypatch.setattr(index, "BLOCK_RUNS", 8)
    monkeypatch.setattr(indexing, "LONGEST_TEXT", 200)
    monkeypatch.setattr(bulk, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(indexing, "_SECONDS_PER_MINUTE", 600)
    monkeypatch.setattr(finding, "LEAST_FOUND", 5)


def ended(workflow, inputs=None, error="", **fields):
    fields = {"completed_at": timezone.now(), "inputs_json": compact(inputs or {})} | fields
    return stored_run(workflow, "Failed" if error else "Succeeded", error_message=error, **fields)


def index_all(workflow):
    for _ in range(index.BATCH_RUNS - 1):
        ended(workflow)
    indexing.keep_up()


def found(text, most=100):
    return Search(text, Rights(None)).newest(Execution.objects.whole(), most)


def in_index(text):
    keys = index.keys_for(text)
    return all(index.read(keys)[key] for key in keys)


@pytest.mark.parametrize("is_indexed", [False, True])
def test_every_word_must_be_somewhere_in_the_run(make_user, is_indexed):
    backup, report = make_workflow("Nightly backup"), make_workflow("Report")
    old = timezone.now() - timedelta(days=3)
    a = ended(backup, {"host": "WEB01", "path": "C:\\Temp\\東京"}, "The disk is full.", created_at=old)
    b = ended(report, {"host": "web02", "n": 4711}, "Full disk: 100%", started_by=make_user(None, "ada"))
    c = ended(report, {"body": "x" * 300 + " needle"}, triggered_by="webhook")
    if is_indexed:
        index_all(make_workflow("Other"))
        assert not Execution.objects.filter(pk__in=[a.pk, b.pk, c.pk], search_number=None)
    Workflow.objects.filter(pk=report.pk).update(name="Summary")
    b.started_by.delete()

    expected = {
        "web0": [b, a],
        "web01": [a],
        "471": [b],
        "host: web02, n: 4711": [b],
        "disk full": [b, a],
        '"disk is full"': [a],
        "backup full web": [a],
        "backup web02": [],
        "c:\\temp": [a],
        "京": [a],
        "%": [b],
        "summ": [c, b],
        "ada": [b],
        "hook needle": [c],
        str(a): [a],
        f"{b.pk} disk": [b],
        f"{timezone.localdate(old)} disk": [a],
        '" \0 \ud800': [],
    }
    assert {text: found(text) for text in expected} == {
        text: [run.pk for run in runs] for text, runs in expected.items()
    }


@pytest.mark.parametrize("most_misses", [2, 1000])
def test_the_index_finds_what_reading_every_run_finds(monkeypatch, most_misses):
    monkeypatch.setattr(finding, "_MOST_MISSES", most_misses)
    chance, now = random.Random(most_misses), timezone.now()
    workflows = [make_workflow("ab"), make_workflow("Other")]

    def text(length):
        return "".join(chance.choices('abAıIß é"\\', k=chance.randint(1, length)))

    for _ in range(4):
        Execution.objects.bulk_create(
            unsaved_run(
                chance.choice(workflows),
                chance.choice(["Failed", "Succeeded"]),
                inputs_json=compact({"v": text(12)}),
                error_message=text(12),
                created_at=now - timedelta(minutes=chance.randrange(30)),
                completed_at=chance.choice([now, now, now, None]),
            )
            for _ in range(15)
        )
        indexing.keep_up()
    assert SearchBlock.objects.count() > 3

    for _ in range(40):
        search, most = Search(text(4), Rights(None)), chance.randint(1, 12)
        runs = Execution.objects.whole().filter(**chance.choice([{}, {"status": "Failed"}]))
        plain = runs.filter(search.condition).order_by("-created_at", "-pk").values_list("pk", flat=True)
        assert search.newest(runs, most) == list(plain[:most])


def test_a_run_is_found_as_soon_as_it_exists_and_by_its_error_once_it_has_one():
    workflow = make_workflow()
    run = stored_run(workflow, "Running", inputs_json='{"host":"web01"}')
    ended(workflow)
    index_all(workflow)
    assert found("web01") == [run.pk]

    verbs.cancel(None, run)

    assert found("web01 cancelled") == [run.pk]
    assert "executions.search.indexing.keep_up" in chores.with_housekeeping._chores


def test_a_value_that_is_masked_later_leaves_the_search_and_its_index(django_capture_on_commit_callbacks):
    workflow = make_workflow()
    set_global("door", "xyzzy-qwjk-77")
    run = ended(workflow, {"host": "web01", "note": "xyzzy-qwjk-77"}, "Refused xyzzy-qwjk-77")
    index_all(workflow)
    assert (found("xyzzy"), in_index("xyzzy")) == ([run.pk], True)

    with django_capture_on_commit_callbacks(execute=True):
        set_global("door", "xyzzy-qwjk-77", secret=True)

    assert (found("xyzzy"), found("web01 refused ***")) == ([], [run.pk])
    index_all(workflow)
    assert (found("xyzzy"), found("web01 refused ***"), in_index("xyzzy")) == ([], [run.pk], False)


def test_a_run_that_is_masked_while_it_is_being_indexed_waits_for_the_next_batch(monkeypatch):
    workflow, bitmaps = make_workflow(), indexing._bitmaps
    for _ in range(4):
        ended(workflow, error="xyzzy")

    def mask_meanwhile(runs):
        Execution.objects.update(error_message="***")
        return bitmaps(runs)

    monkeypatch.setattr(indexing, "_bitmaps", mask_meanwhile)

    assert [indexing.add_batch(), indexing.add_batch()] == [False, True]
    assert (len(found("***")), in_index("xyzzy")) == (4, False)


def test_what_retention_deletes_leaves_the_index(settings):
    workflow, long_ago = make_workflow(), timezone.now() - timedelta(days=9)
    for _ in range(10):
        ended(workflow, error="xyzzy", created_at=long_ago, completed_at=long_ago)
    kept = ended(workflow, error="kept")
    index_all(workflow)
    settings.NODEPILOT_KEEP_RUNS_DAYS = 5

    prune()
    indexing.keep_up()

    assert (in_index("xyzzy"), found("kept")) == (False, [kept.pk])
    assert set(SearchBitmap.objects.values_list("block", flat=True)) == {1}


def test_hidden_runs_are_neither_listed_nor_counted(guest):
    mine, hidden = make_workflow("Backup"), make_workflow("Payroll")
    granted(guest, "view", mine)
    for workflow in (mine, *[hidden] * 8):
        ended(workflow, {"host": "web01"})
    indexing.keep_up()

    page = Api(guest.user).get("/executions?search=web01").json()

    assert (page["total"], page["isTotalExact"]) == (1, True)
    assert len(find(guest.get(f"{LIST}?q=web01"), "//td[@class='field-run']")) == 1
    assert "Nothing matches" in text_of(guest.get(f"{LIST}?q=web01&workflow={hidden.pk}"))


def test_a_search_counts_a_page_ahead_and_every_match_can_be_reached(viewer):
    workflow, api = make_workflow(), Api(viewer.user)
    ids = [str(ended(workflow, {"host": "web01"}).pk) for _ in range(9)]
    indexing.keep_up()

    def page(query):
        answer = api.get(f"/executions?search=web01&pageSize=2&{query}").json()
        return [item["id"] for item in answer["items"]], answer["total"], answer["isTotalExact"]

    pages = [page(f"page={number}") for number in range(1, 6)]
    assert [each for items, *_ in pages for each in items] == ids[::-1]
    assert [rest for _, *rest in pages] == [[5, False], [6, False], [8, False], [9, True], [9, True]]
    assert page("exactTotal=true") == (ids[:-3:-1], 9, True)
    assert page("sortDir=asc") == (ids[:2], 9, True)


def test_the_list_says_when_a_search_stopped_and_pages_on(viewer):
    workflow = make_workflow()
    Execution.objects.bulk_create(unsaved_run(workflow, error_message="full") for _ in range(110))

    assert "Only the newest 100" in text_of(viewer.get(f"{LIST}?q=full"))
    assert len(find(viewer.get(f"{LIST}?q=full&p=3"), "//td[@class='field-run']")) == 10
    assert "over the limit of 200 characters" in text_of(viewer.get(f"{LIST}?q={'a+' * 101}"), "//body")


def test_a_row_shows_inputs_and_error_as_text(viewer):
    ended(make_workflow(), {"host": "<b>web01</b>", "tries": 2}, "The disk is <full>.")

    assert find(viewer.get(LIST), "//td[@class='field-details']/div/text()") == [
        "host: <b>web01</b>, tries: 2",
        "The disk is <full>.",
    ]
