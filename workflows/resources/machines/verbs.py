"""Writing machines."""

from django.db import transaction

from nodepilot.core.errors import field_refusal
from nodepilot.core.models import User
from workflows.models import Machine
from workflows.models.machine import means_the_server
from workflows.resources.verbs import differs, record_saving, require_may_save
from workflows.verbs.saving import editable_fields, require_valid, stored_state

_CONNECTION = ("hostname", "port", "use_tls", "check_certificate", "ca_certificate", "authentication")


@transaction.atomic
def save_machine(actor: User | None, machine: Machine) -> None:
    """Save the machine's fields as set on it."""
    rights = require_may_save(actor, machine)
    machine.name, machine.hostname = machine.name.strip(), machine.hostname.strip().strip("[]")
    require_valid(machine)
    stored = stored_state(machine)
    had_credential = stored and stored.default_credential_id
    if had_credential and means_the_server(machine.hostname, bool(machine.default_credential_id)):
        raise field_refusal(
            "default_credential",
            "without one, this machine would mean the server itself, and its steps would run there as the "
            "worker's account. Choose another credential, or delete the machine.",
        )
    fields = editable_fields(machine)
    is_redirected = stored and differs(machine, stored, _CONNECTION)
    if machine.default_credential and (
        is_redirected or getattr(stored, "default_credential", None) != machine.default_credential
    ):
        rights.require_use(machine.default_credential)
    if is_redirected:
        # These would now be sent somewhere else.
        for credential in machine.tied_credentials.all():
            rights.require_use(credential)
    if is_redirected or (
        stored and stored.check_error and differs(machine, stored, ["default_credential_id"])
    ):
        machine.checked_at, machine.check_error = None, ""
        fields += ["checked_at", "check_error"]
    machine.save(update_fields=fields if stored else None)
    record_saving(actor, machine, stored, f"{machine.hostname}:{machine.port}")
