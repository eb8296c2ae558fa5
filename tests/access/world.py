"""One of everything, and six people with different rights on it."""

from django.contrib.auth.models import Group

from nodepilot.core.api_tokens import create_token
from nodepilot.core.models import FailedSignIn, User
from tests.support.api import (
    PASSWORD,
    stored_credential,
    stored_folder,
    stored_run,
    stored_step,
    stored_workflow,
)
from tests.support.definitions import chain, node
from tests.support.engine import set_global
from triggers.external.verbs import create_key
from workflows.models import GlobalVariable, Machine, Workflow
from workflows.verbs.editing import Draft
from workflows.verbs.grants import grant
from workflows.verbs.publishing import publish

PEOPLE = ("anonymous", "stranger", "viewer", "runner", "editor", "admin")

NAME = "Hidden-name"
CONFIG = "Hidden-config"
SECRET = "Hidden-secret"


class World:
    """Viewer, runner and editor have a grant on a folder above the workflow, and nothing else.

    The editor may also use the machine, the credential and the secret. The admin is in the group Admin.
    """

    def __init__(self, closed_port):
        self.users = {
            name: User.objects.create_user(name, password=PASSWORD, is_staff=True) for name in PEOPLE[1:]
        }
        self.users["admin"].groups.add(Group.objects.get(name="Admin"))
        self.other = User.objects.create_user("other", is_staff=True)
        self.top = stored_folder(f"{NAME}-top")
        self.folder = stored_folder(f"{NAME}-folder", self.top)
        self.empty_folder = stored_folder(f"{NAME}-empty", self.top)
        definition = chain(node("tell", "log", {"message": CONFIG}))
        self.workflow = stored_workflow(NAME, definition, folder=self.folder)
        publish(None, self.workflow, Draft(NAME, chain(node("tell", "log", {"message": f"{CONFIG} 2"}))))
        self.run = stored_run(self.workflow, "Failed", outcome="failed")
        stored_step(self.run, "tell", "Failed", input_json=f'{{"message": "{CONFIG}"}}')
        self.credential = stored_credential(f"{NAME}-credential", SECRET)
        self.machine = Machine.objects.create(name=f"{NAME}-machine", hostname="127.0.0.1", port=closed_port)
        set_global(f"{NAME}-global", SECRET, secret=True)
        self.variable = GlobalVariable.objects.get()
        for name, right in (("viewer", "view"), ("runner", "run"), ("editor", "edit")):
            grant(None, self.top, self.users[name], right)
        for usable in (self.machine, self.credential, self.variable):
            grant(None, usable, self.users["editor"], "use")
        self.token, _ = create_token(self.other, f"{NAME}-token")
        self.key, _ = create_key(self.users["admin"], f"{NAME}-key", [self.workflow])
        self.lockout = FailedSignIn.objects.create(
            username="somebody", ip_address="127.0.0.2", failures_since_start=9
        )
        self.group = Group.objects.create(name="Team")

    def lock_for(self, user):
        Workflow.objects.update(checked_out_by=user, checked_out_at=self.workflow.created_at)
