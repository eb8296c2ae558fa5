from django.contrib import admin

from nodepilot.core.admin.navigation import AREAS, areas
from tests.support.admin import buttons_of, find, make_workflow, workflow_url

TOP = "//nav[@class='sections']/a"
TABS = "//nav[@class='tabs']/a"


def test_every_section_has_its_place():
    placed = [label for labels in AREAS.values() for label in labels]

    assert sorted(placed) == sorted(model._meta.label for model in admin.site._registry)


def test_a_section_of_another_package_is_reached_too():
    models = [{"object_name": name, "name": name, "admin_url": f"/admin/x/{name}/"} for name in "ab"]

    [area] = areas([{"app_label": "x", "models": models}], "/admin/x/b/1/")

    assert (area.name, area.url, area.is_current) == ("More", "/admin/x/a/", True)


def test_each_role_gets_only_areas_that_open(administrator, viewer, guest):
    expected = {
        administrator: ["Home", "Workflows", "Runs", "Triggers", "Alerts", "Resources", "AI", "Access"],
        viewer: ["Home", "Workflows", "Runs", "Triggers", "Incidents", "Machines", "API tokens"],
        guest: ["Home", "API tokens"],
    }
    for client, names in expected.items():
        home = client.get("/admin/")
        assert find(home, f"{TOP}/text()") == names
        assert {client.get(url).status_code for url in find(home, f"{TOP}/@href")} == {200}


def test_a_page_marks_its_area_and_its_section(operator):
    page = operator.get(workflow_url("history", make_workflow()))

    assert find(page, f"{TABS}/text()") == ["Workflows", "Folders", "Import reports"]
    assert find(page, "//nav/a[@aria-current]/text()") == ["Workflows", "Workflows"]


def test_the_workflow_list_offers_an_export_to_those_who_may_edit(operator, viewer):
    assert "Export" in buttons_of(operator.get(workflow_url("changelist")))
    assert buttons_of(viewer.get(workflow_url("changelist"))) == []
