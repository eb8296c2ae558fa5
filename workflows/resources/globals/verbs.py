"""Writing global variables."""

from django.db import IntegrityError, transaction
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from nodepilot.core.redaction import MASK
from workflows.definition.secret_names import is_secret_name
from workflows.models import GlobalVariable
from workflows.resources.auditing import describe_change
from workflows.resources.globals.values import became_secret
from workflows.resources.verbs import MOST_SECRET_CHARACTERS, record_saving, require_may_save
from workflows.verbs.saving import require_valid, stored_state

MOST_VALUE_CHARACTERS = 1_048_576


@transaction.atomic
def save_global(actor: User | None, variable: GlobalVariable, value: str | None) -> None:
    """Save the variable's fields as set on it. A value of None keeps the stored one."""
    require_may_save(actor, variable)
    require_valid(variable)
    stored = stored_state(variable)
    variable.stored_value = _value_to_store(variable, stored, value)
    variable.updated_at, variable.updated_by = timezone.now(), actor
    try:
        variable.save()
    except IntegrityError:
        raise Conflict(f"A global variable named '{variable.name}' exists already.") from None
    if stored and variable.is_secret and not stored.is_secret:
        values = {stored.stored_value, value or ""} - {""}
        became_secret.send(GlobalVariable, name=stored.name, values=values)
    if variable.is_secret:
        audit.erase_values("global.change", variable)
    record_saving(actor, variable, stored, erasable=_plain_values(variable, stored))


def _plain_values(variable: GlobalVariable, stored: GlobalVariable | None) -> str:
    """The old and the new one, for the audit log."""
    if not stored or any(each.is_secret or is_secret_name(each.name) for each in (stored, variable)):
        return ""
    described = describe_change(stored, variable, {"": stored.stored_value}, {"": variable.stored_value})
    return described.removeprefix(": ").removeprefix("changed")


def _value_to_store(variable: GlobalVariable, stored: GlobalVariable | None, value: str | None) -> str:
    # A client that sends back what it read sends the mask.
    if stored and stored.is_secret and value in (None, MASK):
        if not variable.is_secret:
            raise Refusal("value: enter a new value, since the secret one must not become readable.")
        return stored.stored_value
    if value is None:
        value = stored.stored_value if stored else ""
    limit = MOST_SECRET_CHARACTERS if variable.is_secret else MOST_VALUE_CHARACTERS
    if len(value) > limit:
        raise Refusal(f"value: over the limit of {limit:,} characters.")
    return seal(value) if variable.is_secret else value
