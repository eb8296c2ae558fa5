"""The designer's states."""

from playwright.sync_api import Page

from tour.camera import Camera, Scene
from tour.estate import Estate
from tour.states import url
from workflows.models import Workflow

_FORMS = (
    *("manualTrigger", "scheduleTrigger", "webhookTrigger", "sql", "restApi", "decision", "forEach"),
    *("serviceManagement", "emailNotification", "aiAgent", "aiAgentTeam"),
)


def _button(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).first.click()


def _pressing(*names: str) -> Scene:
    def scene(page: Page) -> None:
        for name in names:
            _button(page, name)

    return scene


def _opening(workflow: Workflow, query: str = "", then: Scene | None = None) -> Scene:
    def scene(page: Page) -> None:
        page.goto(f"{url('workflows_workflow_designer', workflow.pk)}?{query}")
        page.wait_for_selector(".react-flow__pane")
        if then:
            then(page)
        # For the validator's answer, and for the canvas to come to rest.
        page.wait_for_timeout(1200)
        # Or the next opening would restore what this one typed.
        page.evaluate("localStorage.clear()")

    return scene


def _condition(page: Page) -> None:
    page.locator('.react-flow__edge[data-id="sql-restApi"]').press("Enter")


def _variables(page: Page) -> None:
    page.get_by_label("Message", exact=True).press_sequentially("{{")


def _step_test(page: Page) -> None:
    _pressing("Test", "Test this step")(page)
    page.get_by_role("region", name="Output").wait_for()


def scenes(camera: Camera, page: Page, estate: Estate) -> None:
    disk, types, runs = estate.workflows["disk"], estate.workflows["types"], estate.runs
    listed = {
        "empty": _opening(estate.workflows["empty"]),
        "script": _opening(disk, "node=measure"),
        "loop-body": _opening(disk, then=lambda page: page.get_by_text("Open body").click()),
        "condition": _opening(types, then=_condition),
        "problems": _opening(
            types, then=lambda page: page.get_by_role("button", name="errors").first.click()
        ),
        "import": _opening(Workflow.objects.get(name="Restart the spooler"), "node=restart"),
        "locked": _opening(estate.workflows["sync"], "node=read"),
        "run-list": _opening(disk, then=_pressing("Runs")),
        "step-test": _opening(disk, "node=fine", _step_test),
        "variables": _opening(disk, "node=fine", _variables),
        "add-step": _opening(disk, then=_pressing("Add a step")),
        "context-menu": _opening(
            disk, then=lambda page: page.get_by_text("All is well").click(button="right")
        ),
        "menu": _opening(disk, then=_pressing("More")),
        "settings": _opening(disk, then=_pressing("Name and settings")),
        "shortcuts": _opening(disk, then=_pressing("Keyboard shortcuts")),
        "start": _opening(disk, then=_pressing("Run draft")),
        "publish": _opening(types, then=_pressing("Publish")),
    }
    listed |= {f"form-{name}": _opening(types, f"node={name}") for name in _FORMS}
    for key, step in {
        "succeeded": "measure",
        "failed": "read",
        "running": "drain",
        "paused": "drain",
        "agents": "a",
    }.items():
        listed[f"run-{key}"] = _opening(runs[key].workflow, f"run={runs[key].pk}&node={step}")
    for name, scene in listed.items():
        camera.take(f"designer-{name}", page, scene, each_size=True)
