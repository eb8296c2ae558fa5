"""The triggers page and the metrics."""

from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from executions import verbs
from tests.support.watching import watched
from triggers.models.sources import SkippedWindow, TriggerSource, WatcherLease
from triggers.notes import note_firing, note_refusal
from workflows.verbs.publishing import disable

LIST = "/admin/triggers/triggersource/"
MARKUP = '<b>"bold"\n</b>'


@pytest.fixture
def source(client, make_user):
    client.force_login(make_user("Operator"))
    return watched("scheduleTrigger", {"cronExpression": "0 7 * * 1-5", "timeZone": "UTC"}, label=MARKUP)


def lead():
    WatcherLease.objects.create(
        cluster="default", is_leader=True, expires_at=timezone.now() + timedelta(hours=1)
    )


def test_the_page_says_why_a_trigger_does_not_fire(client, source):
    def page():
        return client.get(f"{LIST}{source.pk}/change/").text

    def listed(state):
        return list(client.get(LIST, {"state": state}).context["cl"].result_list)

    assert "No worker of the cluster" in page()
    assert (listed("unwatched"), listed("healthy")) == ([source], [])
    lead()
    TriggerSource.objects.update(health="failing", last_error=MARKUP)
    assert "It keeps trying" in page()
    assert listed("failing") == [source]
    assert "<b>" not in page() + client.get(LIST).text
    disable(None, source.workflow)
    assert "The workflow is disabled" in page()


def test_the_page_shows_times_skipped_windows_overlaps_and_refusals(client, source):
    source.workflow.max_concurrent_executions, source.workflow.on_limit = 1, "skip"
    source.workflow.save()
    for _ in range(3):
        note_firing("start", verbs.start(None, source.workflow))
    note_refusal(source.workflow, "start", "The secret is wrong.")
    SkippedWindow.objects.create(
        source=source, start=timezone.now() - timedelta(hours=2), end=timezone.now(), count=41
    )

    page = client.get(f"{LIST}{source.pk}/change/")

    assert len(page.context["next_times"]) == 5
    for text in ("At 07:00, Monday through Friday (UTC)", "2 starts", "<td>41</td>", "The secret is wrong."):
        assert text in page.text


def test_the_list_needs_no_query_per_trigger(client, source, django_assert_max_num_queries):
    for number in range(25):
        watched("webhookTrigger", {"secret": "long enough to be a secret"}, f"Hook {number}")

    with django_assert_max_num_queries(20):
        assert client.get(LIST).context["cl"].result_count == 26


def test_the_metrics_need_their_token_and_tell_whether_a_trigger_can_fire(client, source, settings):
    def scrape(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    def values():
        families = text_string_to_metric_families(scrape("right").text)
        return {
            sample.name.removeprefix("nodepilot_scheduler_"): sample.value
            for each in families
            for sample in each.samples
        }

    assert scrape("").status_code == 401
    settings.NODEPILOT_METRICS_TOKEN = "right"
    assert [scrape(token).status_code for token in ("wrong", "ü", "right")] == [401, 401, 200]
    assert values()["triggers_healthy"] == 0
    lead()
    note_firing("start", verbs.start(None, source.workflow))
    assert [values()[name] for name in ("triggers_healthy", "triggers_fires_total", "watchers")] == [1, 1, 1]
