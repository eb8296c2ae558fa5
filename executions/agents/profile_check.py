"""The verb behind a model profile's test button."""

import time
from dataclasses import dataclass, replace
from datetime import timedelta

from executions.activities.contract import StepError
from executions.agents.llm import ai_extra, ask, endpoint_of
from executions.connectors.stopping import StopToken
from nodepilot.core import audit
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.models.model_profile import ModelProfile

# Somebody is waiting at a browser.
_MOST_SECONDS = 60


@dataclass(frozen=True)
class ProfileCheck:
    error: str = ""
    model: str = ""
    answer: str = ""
    duration: timedelta | None = None


def try_profile(actor: User | None, profile: ModelProfile) -> ProfileCheck:
    """Asks for one word, also if the profile is not active or switched off."""
    require(actor, "workflows.change_modelprofile", "test model profiles")
    try:
        result = _ask_for_a_word(profile)
    except StepError as error:
        result = ProfileCheck(storable(str(error)))
    audit.record(actor, "modelprofile.test", profile, "failed" if result.error else "succeeded")
    return result


def _ask_for_a_word(profile: ModelProfile) -> ProfileCheck:
    with ai_extra():
        from pydantic_ai.messages import ModelRequest

        import executions.connectors.ai.model_client  # noqa: F401 - so that loading it is not timed

    endpoint = replace(endpoint_of(profile), timeout_seconds=min(profile.timeout_seconds, _MOST_SECONDS))
    mask, began = Redactor([endpoint.api_key]).mask, time.monotonic()
    response = ask(
        endpoint, [ModelRequest.user_text_prompt("Reply with the single word OK.")], mask, StopToken()
    )
    return ProfileCheck(
        model=storable(shorten(response.model_name or "")),
        answer=storable(shorten(mask(response.text or ""))),
        duration=timedelta(seconds=time.monotonic() - began),
    )
