"""Adding a trigger type takes one package in triggers/types, and no edit elsewhere."""

import runpy
import sys
from pathlib import Path

import pytest
from django.apps import apps

import triggers.types
from executions.cluster.chores import with_housekeeping
from tests.support.watching import inputs_of, reaches, watched
from triggers.api import urls
from workflows.definition.catalog import catalog
from workflows.definition.labels import config_schema, trigger_label
from workflows.models import Machine


@pytest.fixture
def door_bell(monkeypatch, settings):
    """Does what a start does, with one more package among the types."""
    monkeypatch.setattr(triggers.types, "__path__", [str(Path(__file__).with_name("made_up"))])
    monkeypatch.setattr(with_housekeeping, "_chores", [])
    apps.get_app_config("triggers").load_types()
    settings.ROOT_URLCONF = tuple(runpy.run_path(urls.__file__)["urlpatterns"])
    yield sys.modules["triggers.types.door_bell.source"]
    del catalog["doorBellTrigger"]
    for name in [name for name in sys.modules if name.startswith("triggers.types.door_bell")]:
        del sys.modules[name]


def test_a_package_brings_its_source_routes_dependencies_and_chores(door_bell, watchers, client):
    source = watched("doorBellTrigger", {"doorName": "back"})
    watchers.start()

    assert client.post("/ring/Ada").status_code == 200
    assert inputs_of(source, 1) == [{"visitor": "Ada"}]
    assert reaches(source, health="healthy").summary == "The back door"

    Machine.objects.create(name="Porch", hostname="porch")
    assert reaches(source).revision != source.revision

    with_housekeeping.run()
    assert door_bell.dusted


def test_a_package_brings_its_label_and_icon(door_bell):
    schema = config_schema(catalog["doorBellTrigger"])

    assert (schema["title"], schema["x-icon"]) == ("Door bell trigger", "bell")
    assert schema["properties"]["doorName"]["title"] == "Door name"
    assert trigger_label("doorBellTrigger") == "Door bell"
