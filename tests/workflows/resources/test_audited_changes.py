from datetime import timedelta

import pytest
from django.utils import timezone

from nodepilot.core import changes
from nodepilot.core.models import AuditEntry, ErasableDetail
from nodepilot.operations.retention import _delete_audit_entries
from tests.support.admin import granted, make_folder, make_workflow, text_of
from tests.support.api import stored_credential, stored_machine
from tests.support.definitions import chain
from workflows.models import GlobalVariable
from workflows.models.calendar import Calendar
from workflows.models.mcp_server import McpServer
from workflows.resources.registry import kind_of
from workflows.verbs.editing import Draft, create, limit_concurrency, roll_back, save
from workflows.verbs.folders import move_workflow, save_folder
from workflows.verbs.publishing import publish

pytestmark = pytest.mark.django_db
LOG = "/admin/core/auditentry/"


def saved(row, given=None, **fields):
    """What the log says about it."""
    earlier = list(AuditEntry.objects.values_list("pk", flat=True))
    for name, value in fields.items():
        setattr(row, name, value)
    kind_of(type(row)).save(None, row, **given or {})
    return AuditEntry.objects.exclude(pk__in=earlier).get().whole_detail


def test_a_change_names_its_old_and_new_values():
    machine, credential, calendar = stored_machine(), stored_credential(), Calendar(name="Ours")
    saved(calendar, own_dates={"2026-12-24": "Eve"})

    assert saved(machine, port=5986, use_tls=True, default_credential=credential) == (
        "port: 5985 → 5986; use TLS: no → yes; default credential: none → 'Service'"
    )
    assert saved(credential, {"password": "an0ther-pa55word", "machines": [machine]}, username="backup") == (
        "user name: 'svc' → 'backup'; machines: added 'web'; new password"
    )
    assert saved(calendar, own_dates={"2026-12-31": ""}) == (
        "own dates: added '2026-12-31', removed '2026-12-24 Eve'"
    )


def test_so_does_a_change_to_a_workflow_its_folder_or_its_rights(guest):
    workflow, folder = make_workflow("Backup"), make_folder("Ops")
    move_workflow(None, workflow, folder)
    folder.name = "Night"
    save_folder(None, folder)
    granted(granted(guest, "run", workflow), "edit", workflow)
    limit_concurrency(None, workflow, 2)
    publish(None, workflow, Draft("Restore", chain()))

    assert set(AuditEntry.objects.values_list("action", "detail")) >= {
        ("workflow.move", "/ → /Ops"),
        ("folder.change", "/Ops → /Night"),
        ("right.grant", "user guest: run → edit"),
        ("workflow.limit", "none → 2, then queue"),
        ("workflow.save", "version 1 → 2; name: 'Backup' → 'Restore'"),
        ("workflow.publish", "version 1 → 2; name: 'Backup' → 'Restore'"),
    }


@pytest.mark.parametrize(
    "text",
    [
        "https://user:HIDDEN@example.com/",
        "https://HIDDEN@example.com/",
        "https://example.com/hooks/HIDDEN",
        "https://example.com?code=HIDDEN",
        "see https://example.com/#HIDDEN",
        "example.com/run?code=HIDDEN",
        "Server=db;User Id=sa;Password=x HIDDEN",
        "Pwd={a;HIDDEN};Server=db",
        "jdbc:sqlserver://db;password=HIDDEN",
        "host=db password='HIDDEN'",
        "AccountName=a;AccountKey=HIDDEN==",
        "scott/HIDDEN@db:1521",
        "scott:HIDDEN@tcp(db)/shop",
        "Authorization: Basic HIDDEN",
        "X-Custom-Auth: HIDDEN",
        '{"X-Api-Key": "HIDDEN"}',
        "Bearer HIDDENHIDDEN",
        "tool --token HIDDEN",
        "ghp_HIDDEN0123456789abcdef",
        "it is HIDDEN-pa55word",
    ],
)
def test_a_secret_inside_a_value_is_left_out(text):
    stored_credential(password="HIDDEN-pa55word")
    variable = GlobalVariable.objects.create(name="setting", stored_value="plain")

    there = saved(variable, {"value": text}, description=text)
    back = saved(variable, {"value": "plain"}, description="")

    assert "HIDDEN" not in there + back
    assert "'plain' → " in there


def test_secrets_and_what_may_be_one_are_only_said_to_have_changed():
    server = McpServer(name="tickets", command="/bin/false")
    saved(server, {"secrets": {"KEY": "old-HIDDEN"}})
    secret, named_so = GlobalVariable(name="pin", is_secret=True), GlobalVariable(name="dbPassword")

    given = {"secrets": {}, "read_at": server.updated_at}
    assert saved(server, given, arguments=["HIDDEN"], command="/old-HIDDEN") == (
        "command: '/bin/false' → (not shown); arguments: changed; no secrets"
    )
    for variable in (secret, named_so):
        saved(variable, {"value": "one"})
        assert saved(variable, {"value": "two"}) == "value: changed"


def test_the_values_of_a_global_leave_the_log_when_it_becomes_secret(administrator):
    variable = GlobalVariable.objects.create(name="region", stored_value="north")
    saved(variable, {"value": "south"})
    assert "value: changed ('north' → 'south')" in text_of(administrator.get(LOG, {"q": "south"}))
    assert "'north' → 'south'" in administrator.get(f"{LOG}export/").getvalue().decode()

    assert saved(variable, {"value": None}, is_secret=True) == "secret: no → yes; value: changed"

    assert not ErasableDetail.objects.exists()
    assert "north" not in text_of(administrator.get(LOG))


def test_a_value_leaves_the_log_when_it_moves_to_a_safer_place():
    variable = GlobalVariable.objects.create(name="setting", stored_value="north")
    for value in ("south", "first-HIDDEN", "second-HIDDEN", "west"):
        saved(variable, {"value": value})

    saved(GlobalVariable(name="moved", is_secret=True), {"value": "first-HIDDEN"})
    saved(stored_credential(), {"password": "second-HIDDEN"})

    assert [each.text for each in ErasableDetail.objects.all()] == ["'north' → 'south'"]


def test_a_secret_in_a_change_note_is_masked():
    stored_credential(password="HIDDEN-pa55word")
    workflow = create(None, Draft("Backup", chain(), note="Uses HIDDEN-pa55word"))
    save(None, workflow, Draft("Backup", chain()))
    roll_back(None, workflow, 1, "It needs password=HIDDEN4711")

    details = " ".join(AuditEntry.objects.values_list("detail", flat=True))
    assert ("Uses " in details, "It needs " in details, "HIDDEN" in details) == (True, True, False)


def test_retention_takes_the_values_with_their_entry():
    saved(GlobalVariable.objects.create(name="region"), {"value": "south"})

    assert _delete_audit_entries(timezone.now() + timedelta(days=1)) == 1
    assert not ErasableDetail.objects.exists()


def test_a_long_change_is_cut():
    assert len(changes.describe({"a": "", "b": set()}, {"a": "x" * 10**6, "b": set(range(5000))})) < 1000
