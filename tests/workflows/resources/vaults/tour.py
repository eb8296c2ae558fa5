"""Looks for the made-up kind everywhere. It runs in a process of its own, which has the app installed."""

from typing import Annotated

import pytest
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection

from executions.activities.contract import Activity, Done
from nodepilot.core.crypto import unseal
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import AuditEntry, User
from nodepilot.operations.backups import envelope
from nodepilot.operations.backups.restoring import restore_backup
from nodepilot.operations.backups.writing import write_backup
from tests.support.admin import buttons_of, find, granted, make_workflow, signed_in, text_of
from tests.support.api import PASSWORD, Api
from tests.support.definitions import chain, node
from tests.support.portability import bring_in
from tests.workflows.resources.vaults.models import Vault
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.hints import Pick
from workflows.portability.exporting import export_workflows
from workflows.resources.globals.values import current_globals, current_redactor
from workflows.uses import approve

PASSPHRASE = "open sesame, please"
PAGES = "/admin/vaults/vault/"


@catalog.register
class ReadVault(Activity):
    """Reads from a vault."""

    name = "readVault"

    class Config(NodeConfig):
        vault_id: Annotated[str, Pick("vault")] = ""

    def run(self, config, step):
        return Done("")


def person(role):
    user = User.objects.create_user(role or "guest", password=PASSWORD, is_staff=True)
    user.groups.set(Group.objects.filter(name=role))
    return signed_in(user)


def in_the_admin(admin):
    assert PAGES in find(admin.get("/admin/workflows/machine/"), "//nav//a/@href")
    assert "No vaults yet" in text_of(admin.get(PAGES))
    entered = {"name": "Main", "base_url": "https://vault.example"}
    page = admin.post(f"{PAGES}add/", entered | {"passphrase": PASSPHRASE}, follow=True)
    vault = Vault.objects.get()
    assert "https://vault.example" in text_of(page)
    assert {"Edit", "Delete"} <= set(buttons_of(page))
    moved = admin.post(f"{PAGES}{vault.pk}/edit/", entered | {"base_url": "https://other.example"})
    assert "Enter it again" in text_of(moved)
    assert PASSPHRASE not in page.text + moved.text
    return vault


def in_the_api(admin, vault):
    api, body = Api(admin.user), {"name": "Second", "baseUrl": "https://second.example"}
    made = api.post("/vaults", body | {"passphrase": "another one"}).json()
    assert made == body | {"id": made["id"], "hasPassphrase": True}
    assert api.put(f"/vaults/{made['id']}", body | {"name": "Renamed"}).status_code == 204
    assert unseal(Vault.objects.get(name="Renamed").sealed_passphrase) == "another one"
    assert api.put(f"/vaults/{made['id']}", body | {"name": "Main"}).status_code == 409
    assert api.post("/vaults", body).json()["detail"] == "passphrase: must not be empty."
    assert api.delete(f"/vaults/{made['id']}").status_code == 204
    assert [each["id"] for each in api.get("/vaults").json()] == [str(vault.pk)]
    actions = AuditEntry.objects.filter(action__startswith="vault.").values_list("action", flat=True)
    assert set(actions) == {"vault.create", "vault.change", "vault.delete"}


def in_rights_and_pickers(vault, workflow):
    operator, guest = person("Operator"), person(None)
    api, graph = Api(guest.user), workflow.latest.graph
    assert approve(operator.user, graph, "publish") == [str(vault.pk)]
    assert Api(operator.user).delete(f"/vaults/{vault.pk}").status_code == 403
    assert (guest.get(PAGES).status_code, api.get("/vaults").status_code) == (403, 403)
    assert api.get("/choices/vault").json() == []
    with pytest.raises(Forbidden, match="use the vault"):
        approve(guest.user, graph, "publish")
    granted(guest, "use", vault)
    assert "Main" in text_of(guest.get(PAGES))
    assert api.get("/choices/vault").json() == [{"value": str(vault.pk), "name": "Main", "detail": ""}]
    assert approve(guest.user, graph, "publish") == [str(vault.pk)]


def in_used_by(admin, vault):
    api = Api(admin.user)
    [user] = api.get(f"/dependencies/vault/{vault.pk}").json()["items"]
    assert [(each["nodeId"], each["field"]) for each in user["places"]] == [("read", "config.vaultId")]
    assert "Backup" in text_of(admin.get(f"{PAGES}{vault.pk}/change/"), "//*[@id='used-by']")
    assert api.delete(f"/vaults/{vault.pk}").json()["usedBy"] == [user]


def in_masking_export_and_import(vault, workflow):
    for redactor in (current_redactor(), current_globals().redactor):
        assert redactor.mask(f"Say {PASSPHRASE}") == "Say ***"
    export = export_workflows(None, workflow)
    assert export.items[0]["dependencies"] == [{"kind": "vault", "sourceId": str(vault.pk), "name": "Main"}]
    assert PASSPHRASE.encode() not in export.as_bytes()
    vault.delete()
    namesake = Vault.objects.create(name="Main", sealed_passphrase=vault.sealed_passphrase)
    [imported] = bring_in(export.as_bytes()).imported
    assert imported.workflow.latest.graph.node("read").config == {"vaultId": str(namesake.pk)}


def in_a_backup():
    envelope.COST, path = 4, settings.NODEPILOT_HOME / "backup"
    write_backup(path, PASSWORD)
    connection.close()
    connection.settings_dict["NAME"] = path.with_name("restored.sqlite3")
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    restore_backup(path, PASSWORD)
    assert unseal(Vault.objects.get().sealed_passphrase) == PASSPHRASE


def look_everywhere():
    call_command("migrate", verbosity=0, skip_checks=True)
    admin = person("Admin")
    vault = in_the_admin(admin)
    in_the_api(admin, vault)
    steps = node("read", "readVault", {"vaultId": str(vault.pk)}), node("say", config={"message": PASSPHRASE})
    workflow = make_workflow(definition=chain(*steps))
    in_rights_and_pickers(vault, workflow)
    in_used_by(admin, vault)
    in_masking_export_and_import(vault, workflow)
    in_a_backup()
    print("Found everywhere.")
