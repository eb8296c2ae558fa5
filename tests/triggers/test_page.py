"""The triggers page and the metrics."""

import json
import os
import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from executions import verbs
from tests.support.admin import find, text_of
from tests.support.engine import set_global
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


def test_refusals_are_listed_and_only_editors_see_why_and_how_to_call(operator, viewer):
    hook = watched("webhookTrigger", {"secret": "long enough to be a secret", "path": "private"})
    note_refusal(hook.workflow, hook.node_id, "The path was 'x', not 'private'.")
    page = f"{LIST}{hook.pk}/change/"

    assert text_of(viewer.get(LIST), "//td[@class='field-refused']").startswith("1, last at")
    assert "private" not in viewer.get(LIST).text + viewer.get(page).text
    assert "The path was 'x'" in text_of(operator.get(LIST))
    assert f"POST http://testserver/api/webhooks/{hook.workflow_id}/private" in text_of(operator.get(page))
    assert "long enough" not in operator.get(page).text


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("mode", ["header", "nodepilot-hmac-v2", "github"])
def test_the_sample_call_starts_a_run(operator, live_server, mode, method):
    secret = "a secret of well over thirty-two bytes"
    config = {"secret": secret, "signatureMode": mode, "method": method, "signaturePrefix": "it's $v="}
    hook = watched("webhookTrigger", config | {"path": "a b/$(ü)'%"})
    page = operator.get(f"{LIST}{hook.pk}/change/", HTTP_HOST=live_server.url.removeprefix("http://"))

    sample = find(page, "//*[@id='call']/pre/text()")[0]
    environment = {"PATH": os.environ["PATH"], "SECRET": secret}
    done = subprocess.run(["sh", "-c", sample], env=environment, capture_output=True, text=True, check=True)

    assert json.loads(done.stdout)["message"] == "Triggered"


def test_skipped_files_are_named_without_what_has_become_secret(client, source):
    now = timezone.now()
    SkippedWindow.objects.create(
        source=source, start=now, end=now, count=3, names=["<a>.csv", "xyzzy-77.csv"]
    )
    set_global("door", "xyzzy-77", secret=True)

    assert "<a>.csv ***.csv and 1 more" in text_of(client.get(f"{LIST}{source.pk}/change/"))
