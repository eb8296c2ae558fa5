"""Someone who uses the designer in Chromium."""

import json
import re
import shutil
import uuid
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.installation import PASSWORD


@contextmanager
def open_chromium():
    """The one on the PATH, or else Playwright's own."""
    path = (
        shutil.which("chromium-headless-shell")
        or shutil.which("chromium")
        or shutil.which("chromium-browser")
    )
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path)) as browser,
    ):
        yield browser


def add_user(site, role):
    username = f"{role.lower()}-{uuid.uuid4().hex[:6]}"
    code = f"""
from django.contrib.auth.models import Group
from nodepilot.core.models import User
user = User.objects.create_user({username!r}, password={PASSWORD!r}, is_staff=True)
user.groups.add(Group.objects.get(name={role!r}))
"""
    done = site.command("shell", "--no-imports", "-c", code)
    assert done.returncode == 0, done.stderr
    return username


class Visitor:
    def __init__(self, site, browser, username, password):
        self.site, self.username, self._password = site, username, password
        context = browser.new_context(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
        context.set_default_timeout(60_000)
        self.page = context.new_page()
        self.errors, self._refusals = [], set()
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.sign_in()

    def _note(self, message):
        status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
        if message.type in ("error", "warning") and not (status and int(status[1]) in self._refusals):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def expect_refusal(self, status):
        """Chromium logs every refused request as an error."""
        self._refusals.add(status)

    def sign_in(self):
        """Without leaving the page, as from another tab."""
        http, url = self.page.context.request, f"{self.site.url}/admin/login/"
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get(url).text())[1]
        form = {"username": self.username, "password": self._password, "csrfmiddlewaretoken": token}
        assert http.post(url, form=form, max_redirects=0).status == 302

    def create(self, definition, name=None):
        """Opens a new workflow, which the admin has locked."""
        body = {"name": name or f"Test {uuid.uuid4().hex[:8]}", "definitionJson": json.dumps(definition)}
        return self.open(self.site.api("POST", "/workflows", body)["id"])

    def open(self, workflow_id, query=""):
        self.workflow_id = workflow_id
        self.page.goto(f"{self.site.url}/admin/workflows/workflow/{workflow_id}/designer/{query}")
        expect(self.page.locator(".react-flow__pane")).to_be_visible()
        return workflow_id

    @property
    def panel(self):
        """The side panel, which holds the form of what is selected."""
        return self.page.locator(".np-inspector")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def node(self, node_id):
        return self.page.locator(f'.react-flow__node[data-id="{node_id}"]')

    def edge(self, edge_id):
        return self.page.locator(f'.react-flow__edge[data-id="{edge_id}"]')

    def status_of(self, node_id):
        return self.node(node_id).locator(".np-step-marks")

    def drag(self, source, target):
        """From the middle of one locator to that of another, or to a point on the screen."""
        source.hover()
        self.page.mouse.down()
        if not isinstance(target, tuple):
            box = target.bounding_box()
            target = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(*target, steps=4)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, text):
        """In the dialog that lists types or steps."""
        self.page.get_by_role("dialog").get_by_role("combobox").fill(text)
        self.press("Enter")
        expect(self.page.get_by_role("dialog")).to_be_hidden()

    def from_menu(self, name):
        self.button("More").click()
        self.page.get_by_role("menuitem", name=name).click()

    def select_node(self, node_id):
        self.node(node_id).click()

    def select_edge(self, edge_id):
        self.edge(edge_id).focus()
        self.page.keyboard.press("Enter")

    def show_node(self, node_id):
        """Selects it wherever it is."""
        self.button("Find a step").click()
        self.choose(node_id)

    def stored(self):
        return self.site.api("GET", f"/workflows/{self.workflow_id}")

    def save(self):
        """Returns the definition that the server has afterwards."""
        self.button("Save").click()
        expect(self.page.locator(".np-save-state")).to_contain_text("Saved")
        return json.loads(self.stored()["definitionJson"])
