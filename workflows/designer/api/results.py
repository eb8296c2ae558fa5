"""The parts of a step's result that are only stored encrypted."""

from executions.engine.step_state import readable_result
from executions.models import Step
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.redaction import Redactor
from workflows.definition.values import MISSING, Json


def masked_result(sealed: str, redactor: Redactor, *keys: str) -> dict[str, Json]:
    """Those of the keys that it has. The secrets that a result holds are sealed with it."""
    try:
        result = vars(readable_result(Step(sealed_result=sealed), redactor)) if sealed else {}
    except Undecryptable:
        return {}
    return {key: result[key] for key in keys if result.get(key, MISSING) is not MISSING}
