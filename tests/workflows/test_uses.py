"""What a workflow uses is checked against whoever publishes it."""

import pytest
from django.contrib.auth.models import Permission

from executions import verbs
from executions.cluster.inline import driving
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import User
from tests.support.definitions import chain, compare, edge, graph, node, trigger
from tests.support.engine import finish, set_global
from tests.support.engine import publish as published
from workflows.models import Credential, Folder, GlobalVariable, Machine
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.resources.credentials.verbs import save_credential
from workflows.resources.machines.verbs import save_machine
from workflows.verbs.editing import Draft, create
from workflows.verbs.folders import save_folder
from workflows.verbs.grants import grant
from workflows.verbs.publishing import publish

pytestmark = pytest.mark.django_db(transaction=True)

SECRET_OPERAND = {"kind": "variable", "source": "global", "name": "PW"}


@pytest.fixture
def author(make_user):
    """May edit in one folder, and use nothing."""
    user = make_user(None, "author")
    user.folder = Folder(name="Mine", parent_id=ROOT_FOLDER_ID)
    save_folder(None, user.folder)
    grant(None, user.folder, user, "edit")
    return user


@pytest.fixture
def things(transactional_db):
    credential = Credential(name="Service", username="svc")
    save_credential(None, credential, "long enough")
    # Nothing listens on this port, and no test here gets as far as connecting.
    machine = Machine(name="web", hostname="127.0.0.1", port=1, default_credential=credential)
    save_machine(None, machine)
    set_global("pw", "very secret", secret=True)
    return {
        "machine": machine,
        "credential": credential,
        "secret": GlobalVariable.objects.get(),
        "child": published(chain(), "Child"),
    }


def script(text="1", **data):
    return node("it", "runScript", {"script": text}, **data)


def draft_by(author, definition):
    return create(author, Draft("Test", definition), folder=author.folder)


def allow(author, things, *names):
    for name in names:
        if name == "server":
            author.user_permissions.add(Permission.objects.get(codename="run_on_server"))
        else:
            grant(None, things[name], author, "run" if name == "child" else "use")
    fresh = User.objects.get(pk=author.pk)
    fresh.folder = author.folder
    return fresh


def run_published(author, definition, **parameters):
    workflow = draft_by(author, definition)
    publish(author, workflow)
    with driving():
        return finish(verbs.start(None, workflow, parameters))


@pytest.mark.parametrize(
    "verb",
    [publish, lambda actor, workflow: verbs.start(actor, workflow, draft=True)],
    ids=["publish", "draft run"],
)
@pytest.mark.parametrize(
    ("definition", "needs", "message"),
    [
        (chain(script()), ["server"], "run steps on the server itself (node 'it')"),
        (chain(script(targetMachineId="LOCALHOST")), ["server"], "run steps on the server itself"),
        (
            chain(node("it", "jsonQuery", {"source": "file", "path": "/x", "jsonPath": "$"})),
            ["server"],
            "on the server",
        ),
        (chain(script(targetMachineId="web")), ["machine", "credential"], "use the machine 'web'"),
        (chain(node("it", "log", {"message": "{{globals.pw}}"})), ["secret"], "use the global variable 'pw'"),
        (
            graph([trigger(), node("a")], edge("start", "a", compare(SECRET_OPERAND, "startsWith", "v"))),
            ["secret"],
            "edge 'start-a'",
        ),
        (
            chain(node("it", "startWorkflow", {"workflowNameOrId": "child"})),
            ["child"],
            "run the workflow 'child'",
        ),
    ],
    ids=["no target", "localhost", "file query", "machine", "secret", "secret in a condition", "child"],
)
def test_each_use_takes_its_right(author, things, verb, definition, needs, message):
    workflow = draft_by(author, definition)
    for name in needs:
        with pytest.raises(Forbidden) as refusal:
            verb(author, workflow)
        assert name != needs[0] or message in str(refusal.value)
        author = allow(author, things, name)

    verb(author, workflow)


def test_plain_globals_inline_queries_and_disabled_steps_take_no_right(author):
    set_global("site", '{"name": "Graz"}')
    query = node("query", "jsonQuery", {"content": "{{globals.site}}", "jsonPath": "$.name"})

    assert run_published(author, chain(query, script(disabled=True)))["query"].output == "Graz"


@pytest.mark.parametrize(
    ("step", "value", "allowed", "message"),
    [
        (script(targetMachineId="{{manual.x}}"), "localhost", [], "run steps on the server itself"),
        (script(targetMachineId="{{manual.x}}"), "web", [], "use the machine 'web'"),
        (script(targetMachineId="{{manual.x}}"), "web", ["machine"], "use the credential 'Service'"),
        (
            node("it", "startWorkflow", {"workflowNameOrId": "{{manual.x}}"}),
            "Child",
            [],
            "run the workflow 'Child'",
        ),
    ],
)
def test_a_templated_target_is_checked_in_the_run_against_the_publisher(
    author, things, step, value, allowed, message
):
    finished = run_published(allow(author, things, *allowed), chain(step), x=value)

    assert finished["it"].error.startswith(
        f"author, who answers for this version, is not allowed to {message}"
    )


@pytest.mark.parametrize(("allowed", "expected"), [([], "0"), (["secret"], "11")])
def test_a_script_sees_only_the_secrets_that_its_publisher_may_use(author, things, allowed, expected):
    reader = script("([string]$Params['p' + 'w']).Length")

    assert run_published(allow(author, things, "server", *allowed), chain(reader))["it"].output == expected


def test_a_secret_that_appears_after_publishing_is_not_handed_over(author):
    workflow = draft_by(author, chain(node("it", "log", {"message": "{{globals.later}}"})))
    publish(author, workflow)
    set_global("later", "very secret", secret=True)

    with driving():
        assert "not allowed to use this secret" in finish(verbs.start(None, workflow))["it"].error


def test_what_was_approved_keeps_running_after_its_publisher_is_deleted_but_nothing_else_does(author, things):
    written = node("written", "startWorkflow", {"workflowNameOrId": "Child"})
    templated = node("templated", "startWorkflow", {"workflowNameOrId": "{{manual.x}}"})
    published(chain(), "Other")
    workflow = draft_by(author, chain(written, templated))
    publish(allow(author, things, "child"), workflow)
    author.delete()

    with driving():
        finished = finish(verbs.start(None, workflow, {"x": "Other"}))

    assert finished["written"].status == "Succeeded"
    assert finished["templated"].error.startswith("A deleted account is not allowed")


def test_pointing_a_machine_elsewhere_takes_the_right_to_use_its_credential(author, things):
    author.user_permissions.add(Permission.objects.get(codename="change_machine"))
    things["machine"].port = 2

    with pytest.raises(Forbidden, match="use the credential"):
        save_machine(allow(author, things), things["machine"])


def test_a_namesake_neither_breaks_an_approved_call_nor_takes_it_over(author, things):
    workflow = draft_by(author, chain(node("it", "startWorkflow", {"workflowNameOrId": "child"})))
    publish(allow(author, things, "child"), workflow)
    published(chain(), "Child")
    published(chain(), "child")

    with driving():
        assert finish(verbs.start(None, workflow))["it"].params["__workflowId"] == str(things["child"].pk)


def test_lifting_a_credentials_ties_takes_the_right_to_use_it(author, things):
    author.user_permissions.add(Permission.objects.get(codename="change_credential"))

    with pytest.raises(Forbidden, match="use the credential"):
        save_credential(allow(author, things), things["credential"], None, [])
