"""Short ways to visit the admin's pages and to store what they show."""

from django.test import Client
from django.urls import reverse
from lxml import html

from tests.support.api import stored_run, stored_step, stored_workflow, unsaved_run  # noqa: F401
from tests.support.definitions import chain, node
from workflows.models import Folder
from workflows.verbs.folders import save_folder
from workflows.verbs.grants import grant


def signed_in(user):
    client = Client()
    client.force_login(user)
    client.user = user
    return client


def workflow_url(page, workflow=None, *more):
    return reverse(f"admin:workflows_workflow_{page}", args=[workflow.pk, *more] if workflow else [])


def run_url(page, run=None, *more):
    return reverse(f"admin:executions_execution_{page}", args=[run.pk, *more] if run else [])


def find(response, xpath):
    assert response.status_code == 200
    return html.fromstring(response.text).xpath(xpath)


def text_of(response, xpath="//main"):
    """What a reader sees there, on one line."""
    return " ".join(" ".join(each.text_content() for each in find(response, xpath)).split())


def buttons_of(response):
    """Those in the heading and its menu, without the two that only show something."""
    labels = [
        each.text_content() for each in find(response, "//*[@class='heading']//*[contains(@class,'btn')]")
    ]
    return [label for label in labels if label not in ("More", "Show on the canvas")]


def form_values(response):
    """What a browser would send if the page's form were submitted untouched."""
    return dict(find(response, "//form[contains(@class,'sheet')]")[0].form_values())


def values_of(form):
    """By name, all that a browser would send. It drops the line break that follows a text area's tag."""
    areas, sent = form.xpath(".//textarea/@name"), {}
    for name, value in form.form_values():
        sent.setdefault(name, []).append(value.removeprefix("\n") if name in areas else value)
    return sent


def sent_by(response):
    """The values of the page's form that notices changes."""
    return values_of(*find(response, "//form[.//input[@name='seen']]"))


def make_workflow(name="Backup", definition=None, *, enabled=True, folder=None):
    return stored_workflow(name, definition or chain(node("note")), published=enabled, folder=folder)


make_run = stored_run


def make_step(run, name="note", **fields):
    return stored_step(run, name, name=name, **fields)


def admin_url(model_name, page, instance=None):
    return reverse(f"admin:workflows_{model_name}_{page}", args=[instance.pk] if instance else [])


def make_folder(name, parent=None):
    folder = Folder(name=name, parent=parent)
    save_folder(None, folder)
    return folder


def granted(client, right, subject):
    grant(None, subject, client.user, right)
    return client
