"""Forms that a browser sends twice. tests/access/test_forms.py walks all of them."""

import json
from functools import partial

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.admin import sent_once
from nodepilot.core.models import ApiToken, SentForm
from tests.support.admin import admin_url, find, form_values, make_workflow, text_of, workflow_url
from tests.support.definitions import chain, envelope
from tests.support.racing import all_at_once
from workflows.models import Credential
from workflows.verbs.publishing import disable, enable

pytestmark = pytest.mark.django_db


@pytest.fixture
def run_page():
    return workflow_url("run", make_workflow())


def same_browser(client):
    """As it was before any answer that comes later."""
    other = Client()
    other.cookies.update(client.cookies)
    return other


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_clicks_at_once_start_one_run_and_all_lead_to_it(operator, run_page):
    sent = form_values(operator.get(run_page))

    answers = all_at_once([partial(same_browser(operator).post, run_page, sent) for _ in range(4)])

    (location,) = {each["Location"] for each in answers}
    assert str(Execution.objects.get().pk) in location


def test_the_same_values_from_a_page_opened_anew_start_another_run(operator, run_page):
    for _ in range(2):
        operator.post(run_page, form_values(operator.get(run_page)))

    assert Execution.objects.count() == 2


def test_a_refused_form_can_be_sent_again(operator):
    workflow = make_workflow()
    sent = form_values(operator.get(url := workflow_url("run", workflow)))
    disable(None, workflow)
    assert "is disabled" in text_of(operator.post(url, sent))
    enable(None, workflow)

    assert operator.post(url, sent).status_code == 302
    assert Execution.objects.count() == 1


@pytest.mark.parametrize("took_first_answer", [True, False])
def test_a_repeat_says_what_the_first_said_and_stores_no_password(administrator, took_first_answer):
    url = admin_url("credential", "add")
    sent = form_values(administrator.get(url)) | {"name": "Robot", "username": "r", "password": "hush-hush"}
    browser = administrator if took_first_answer else same_browser(administrator)
    administrator.post(url, sent)

    told = find(browser.post(url, sent, follow=True), "//*[@class='messagelist']/li/text()")

    assert told == [
        "Saved the credential 'Robot'.",
        "This form had been sent already, so it was not carried out again.",
    ]
    assert Credential.objects.count() == 1
    assert "hush" not in str(list(SentForm.objects.values()))


def test_reloading_a_new_tokens_page_makes_no_second_token_and_shows_no_secret(operator):
    sent = form_values(operator.get(url := reverse("admin:core_apitoken_add"))) | {"name": "Script"}
    assert "is ready" in operator.post(url, sent).text

    assert operator.post(url, sent)["Location"] == reverse("admin:core_apitoken_changelist")
    assert ApiToken.objects.count() == 1


def test_another_file_of_the_same_name_is_another_submission(administrator):
    sent = form_values(administrator.get(url := workflow_url("import")))
    (field,) = find(administrator.get(url), "//input[@type='file']/@name")

    def upload(name):
        file = SimpleUploadedFile("a.json", json.dumps(envelope(**{name: chain()})).encode())
        return administrator.post(url, sent | {field: file})["Location"]

    assert upload("One") == upload("One") != upload("Two")


def test_a_form_whose_server_died_is_not_repeated_blindly(operator, run_page, monkeypatch):
    monkeypatch.setattr(sent_once, "MOST_WAIT_SECONDS", 0)
    sent = form_values(operator.get(run_page))
    operator.post(run_page, sent)
    SentForm.objects.update(location="")

    assert operator.post(run_page, sent).status_code == 409
    assert Execution.objects.count() == 1


def test_old_submissions_are_forgotten(operator, run_page):
    SentForm.objects.create(digest="old", sent_at=timezone.now() - sent_once.KEPT_FOR * 2)

    operator.post(run_page, form_values(operator.get(run_page)))

    assert SentForm.objects.get().digest != "old"
