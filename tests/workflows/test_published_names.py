from importlib import import_module

import pytest
from django.apps import apps
from django.db.models import Q

from tests.support.admin import form_values, granted, make_run, make_workflow, run_url, text_of, workflow_url
from tests.support.definitions import chain
from workflows.models import Workflow
from workflows.verbs.editing import Draft, save
from workflows.verbs.locking import lock
from workflows.verbs.publishing import publish


@pytest.fixture
def renamed(db):
    workflow = make_workflow("Backup")
    save(None, workflow, Draft("Layoffs", chain(), "Redundancies"))
    return workflow


def test_whoever_may_only_run_never_meets_the_drafts_name(guest, renamed):
    granted(guest, "run", renamed)
    granted(guest, "edit", make_workflow("Other"))
    run, own = make_run(renamed, "Running"), f"/api/workflows/{renamed.pk}"
    pages = [workflow_url(page, renamed) for page in ("change", "history", "run", "designer")]
    pages += ["/admin/", workflow_url("changelist"), run_url("changelist"), run_url("change", run)]
    pages += [own + end for end in ("", "/contract", "/versions", "/versions/2")]
    pages += [f"/api/workflows{end}" for end in ("", "/names", "/paged?sortBy=name", "/by-name/backup")]

    for page in pages:
        text = guest.get(page).text
        assert ("Backup" in text, "Layoffs" in text, "Redundancies" in text) == (True, False, False), page
    for word in ("Layoffs", "Redundancies"):
        assert guest.get("/api/workflows/paged", {"search": word}).json()["items"] == []
        assert "Backup" not in guest.get(workflow_url("changelist"), {"q": word}).text
    assert guest.get("/api/workflows/by-name/Layoffs").status_code == 404


def test_an_editor_works_on_the_drafts_name_until_it_is_published(operator, renamed):
    lock(operator.user, renamed)

    for name in ("Layoffs", "Backup"):
        shown = operator.get(f"/api/workflows/by-name/{name}").json()
        assert (shown["name"], shown["description"]) == ("Layoffs", "Redundancies")
    assert operator.get("/api/workflows/names").json()[0]["name"] == "Layoffs"
    assert form_values(operator.get(workflow_url("edit", renamed)))["name"] == "Layoffs"
    assert "In the draft: Layoffs" in text_of(operator.get(workflow_url("changelist"), {"q": "layoffs"}))
    assert "Layoffs" in text_of(operator.get(workflow_url("change", renamed)))

    publish(operator.user, renamed)
    assert Workflow.objects.values_list("name", "description").get() == ("Layoffs", "Redundancies")


def test_a_draft_cannot_take_over_a_published_name(operator, renamed):
    other = make_workflow("Other")
    save(None, other, Draft("Backup", chain()))

    for route in ("by-name/Backup", "by-name/backup"):
        assert operator.get(f"/api/workflows/{route}").json()["id"] == str(renamed.pk)
    assert Workflow.objects.find("Backup", drafts=Q()) == renamed

    save(None, renamed, Draft("Backup", chain()))
    assert operator.get("/api/workflows/by-name/Backup").json()["id"] == str(renamed.pk)


def test_an_upgrade_brings_back_the_published_name(renamed):
    Workflow.objects.update(name="Layoffs", description="Redundancies")
    make_workflow("New", enabled=False)
    make_workflow("Backup")

    import_module("workflows.migrations.0009_published_names").take_published_names(apps, None)

    names = sorted(Workflow.objects.values_list("name", "description"))
    assert names == [("Backup", ""), ("Backup", ""), ("New", "")]
