import pytest

from executions.models import Execution
from tests.support.admin import (
    buttons_of,
    find,
    make_run,
    make_step,
    make_workflow,
    run_url,
    text_of,
    workflow_url,
)
from tests.support.definitions import chain, node
from workflows.verbs import locking, publishing
from workflows.verbs.editing import Draft


@pytest.fixture
def failed(db):
    return make_run(make_workflow(), status="Failed", outcome="failed")


def test_a_retry_leads_to_the_new_run_which_links_back(operator, failed):
    response = operator.post(run_url("retry", failed), follow=True)

    assert text_of(response, "//*[@id='earlier-run']/dd") == f"{failed}, from the start"
    assert find(response, "//*[@id='earlier-run']//a/@href") == [run_url("change", failed)]


def test_the_preview_starts_only_what_it_showed_and_only_once(operator, failed):
    def shown(response):
        values = dict(find(response, "//form[@id='carry-on']")[0].form_values())
        return {"from_failed": "", "version": values["version"], "plan": values["plan"]}

    url = run_url("retry", failed)
    stale = shown(operator.get(url))
    publishing.publish(None, failed.workflow, Draft("Backup", chain(node("fix"))))
    refused = operator.post(url, stale)
    assert "changed since the preview" in text_of(refused, "//body")
    assert "fix" in text_of(refused, "//*[@id='changes']")

    first, second = (operator.post(url, shown(refused), follow=True) for _ in range(2))

    assert Execution.objects.get(resumes=failed).version.number == 2
    for response in (first, second):
        assert text_of(response, "//*[@id='earlier-run']/dd") == f"{failed}, from its failed steps"


def test_the_earlier_run_links_to_its_retry(operator, failed):
    retry_page = operator.post(run_url("retry", failed)).url

    assert find(operator.get(run_url("change", failed)), "//*[@id='retries']//a/@href") == [retry_page]


def test_a_run_without_failures_is_only_retried_from_the_start(operator):
    run = make_run(make_workflow(), outcome="ok")

    assert buttons_of(operator.get(run_url("change", run))) == ["Retry from the start", "New run"]


def test_a_disabled_workflow_offers_no_retry_and_says_why_if_asked(operator, failed):
    publishing.disable(None, failed.workflow)

    response = operator.post(run_url("retry", failed), follow=True)

    assert buttons_of(response) == []
    assert "is disabled" in text_of(response)


def test_a_draft_run_is_retried_only_by_the_lock_owner(operator):
    run = make_run(make_workflow(), mode="draft", outcome="ok")
    assert buttons_of(operator.get(run_url("change", run))) == []

    locking.lock(operator.user, run.workflow)

    assert buttons_of(operator.get(run_url("change", run))) == ["Retry from the start", "Edit the draft"]


def test_a_viewer_cannot_retry(viewer, failed):
    assert buttons_of(viewer.get(run_url("change", failed))) == []
    assert viewer.post(run_url("retry", failed)).status_code == 403


def test_a_kept_step_says_so(viewer, failed):
    make_step(failed, attempt_count=0, reason="Kept from the run that this one retries.")

    assert text_of(viewer.get(run_url("change", failed)), "//summary//*[@class='badge good']") == "Kept"


def test_cancel_all_ends_the_live_runs_of_that_workflow_alone(operator):
    workflow, other = make_workflow(), make_run(make_workflow("Other"), status="Pending")
    for _ in range(2):
        make_run(workflow, status="Pending")
    [form] = find(operator.get(workflow_url("change", workflow)), "//*[@id='live-runs']/form")

    response = operator.post(form.action, follow=True)

    assert "Cancelled 2 runs." in text_of(response)
    assert list(Execution.objects.live()) == [other]
