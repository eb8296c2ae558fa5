"""What we change on the pages that Django and django-q2 bring."""

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone
from django_q.models import OrmQ, Schedule, Task
from django_q.signing import SignedPackage

from nodepilot.core import audit
from nodepilot.core.models import User
from tests.support.admin import find, form_values, make_run, make_workflow, run_url, signed_in, text_of

GROUPS = "/admin/auth/group/"


@pytest.fixture
def root(db):
    return signed_in(User.objects.create_superuser("root"))


def test_groups_are_deleted_after_a_word_about_their_members(root):
    one, other = (Group.objects.create(name=name) for name in ("Desk", "Night"))

    page = root.get(url := f"{GROUPS}{one.pk}/delete/")
    assert "The members lose every right and grant that they have only through this group" in text_of(page)
    root.post(url, form_values(page))
    page = root.post(GROUPS, {"action": "delete_selected", "_selected_action": other.pk})
    assert text_of(page, "//form[@class='sheet']//li") == "Night"
    root.post(GROUPS, form_values(page))

    assert not Group.objects.filter(pk__in=[one.pk, other.pk]).exists()


def test_a_group_leads_to_its_entries_in_the_audit_log(root):
    for name in ("Desk", "Desk at night"):
        root.post(f"{GROUPS}add/", {"name": name})

    page = root.get(f"{GROUPS}{Group.objects.get(name='Desk').pk}/change/")

    (url,) = find(page, "//*[@class='heading']/a/@href")
    assert text_of(root.get(url), "//td[@class='field-subject']") == "Desk"


def test_the_audit_log_links_a_run(root):
    run = make_run(make_workflow())
    audit.record(None, "run.resume", run.workflow, f"run {run.pk}: <step>")

    page = root.get("/admin/core/auditentry/?action=run")

    assert text_of(page, "//td[@class='field-details']") == f"{run}: <step>"
    assert find(page, "//td[@class='field-details']/a/@href") == [run_url("change", run)]


def test_the_task_queue_reads_as_words(root):
    now = timezone.now()
    task = Task.objects.create(id="1" * 32, name="t", started=now, stopped=now, success=False, args=("a", 2))
    schedule = Schedule.objects.create(name="Tidy up", func="jobs.tidy", schedule_type="D", task=task.pk)
    queued = OrmQ.objects.create(
        key="k", payload=SignedPackage.dumps({"name": "Wake", "kwargs": {"soon": 1}})
    )

    schedules = root.get("/admin/django_q/schedule/")
    assert (
        text_of(schedules, "//td[@class='field-runs_left' or @class='field-get_success']") == "No end Failed"
    )
    assert find(schedules, "//td[@class='field-get_last_run']/a[time]/@href") == [
        failure := f"/admin/django_q/failure/{task.pk}/change/"
    ]
    assert "State: Failed" in text_of(page := root.get(failure))
    assert find(page, "//*[contains(@class, 'field-arguments')]//*[@class='readonly']/text()") == ["a", "2"]
    assert text_of(root.get(f"/admin/django_q/schedule/{schedule.pk}/change/"), "//h1") == "Tidy up"
    page = root.get(f"/admin/django_q/ormq/{queued.pk}/change/")
    assert text_of(page, "//h1") == "Wake"
    assert "Keyword arguments: soon: 1" in text_of(page)
