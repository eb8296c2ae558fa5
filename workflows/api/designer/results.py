"""The parts of a step's result that are only stored encrypted."""

from executions.sealing import unseal_with
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.redaction import Redactor
from workflows.definition.values import Json


def masked_result(sealed: str, redactor: Redactor, *keys: str) -> dict[str, Json]:
    """Those of the keys that it has. The secrets that a result holds are sealed with it."""
    secrets: set[str] = set()
    try:
        result = unseal_with(sealed, secrets) if sealed else {}
    except Undecryptable:
        return {}
    redactor = redactor.including(secrets)
    return {key: redactor.mask_json(result[key]) for key in keys if key in result}
