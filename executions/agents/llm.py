"""The language model that the AI steps talk to: which one is active, and how a step asks it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from django.conf import settings

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError, failing_step
from executions.connectors.ai.endpoints import ModelEndpoint
from executions.connectors.stopping import StopToken
from nodepilot.core.crypto import Undecryptable, unseal
from workflows.definition.catalog import Need
from workflows.models.model_profile import ACTIVE, DEFAULT_TIMEOUT_SECONDS, ModelProfile

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.tools import ToolDefinition

# Local servers take a placeholder such as "none". Masking that all through a run would garble it.
ACTIVE_PROFILE = Need("modelProfile", ACTIVE)
_SHORTEST_REAL_KEY = 8
_is_loaded = False


@contextmanager
def ai_extra() -> Iterator[None]:
    """Wraps imports that need the `ai` extra, and fails the step in plain words if it is missing."""
    try:
        yield
    except ImportError as error:
        raise PermanentError(
            "The AI libraries are not installed on this host. Install NodePilot with its `ai` extra "
            f"(pip install 'nodepilot[ai]'). {error}"
        ) from None


def load_libraries(step: StepContext) -> None:
    """Import them off the step's clock: that takes seconds, once in each process. Call it first in `run`."""
    global _is_loaded
    if not _is_loaded:
        with step.queued("Loading the AI libraries"), ai_extra():
            import executions.connectors.ai.model_client  # noqa: F401
        _is_loaded = True


def active_endpoint(step: StepContext) -> ModelEndpoint:
    """The active profile, or else the one in the environment. Fails the step if AI is off."""
    profile = step.query(ModelProfile.objects.filter(is_active=True).first)
    if profile and not profile.is_enabled:
        raise PermanentError(f"AI is switched off in the model profile '{profile}'.")
    endpoint = endpoint_of(profile) if profile else environment_endpoint()
    if endpoint is None:
        raise PermanentError(
            "AI is off: no model profile is active. An admin can add one under 'Model profiles', "
            "or set NODEPILOT_LLM_BASE_URL and NODEPILOT_LLM_MODEL."
        )
    hide_key(step, endpoint.api_key)
    return endpoint


def hide_key(step: StepContext, key: str) -> None:
    if len(key) >= _SHORTEST_REAL_KEY:
        step.hide(key)


def endpoint_of(profile: ModelProfile) -> ModelEndpoint:
    try:
        key = unseal(profile.sealed_api_key) if profile.sealed_api_key else ""
    except Undecryptable as error:
        raise PermanentError(f"The key of the model profile '{profile}' cannot be read. {error}") from None
    return ModelEndpoint(
        profile.base_url,
        profile.model,
        key,
        profile.max_tokens,
        profile.temperature,
        timeout_seconds=profile.timeout_seconds,
    )


def environment_endpoint() -> ModelEndpoint | None:
    if not (settings.NODEPILOT_LLM_BASE_URL and settings.NODEPILOT_LLM_MODEL):
        return None
    return ModelEndpoint(
        settings.NODEPILOT_LLM_BASE_URL,
        settings.NODEPILOT_LLM_MODEL,
        settings.NODEPILOT_LLM_API_KEY,
        timeout_seconds=DEFAULT_TIMEOUT_SECONDS,
    )


def why_cut_off(response: "ModelResponse") -> str:
    """Empty for a whole answer."""
    causes = {"length": "at the token limit", "content_filter": "by the endpoint's content filter"}
    cause = causes.get(response.finish_reason or "")
    return f"The model's answer was cut off {cause}." if cause else ""


def ask(
    endpoint: ModelEndpoint,
    messages: Sequence["ModelMessage"],
    mask: Callable[[str], str],
    stop: StopToken,
    *,
    tools: Sequence["ToolDefinition"] = (),
    json_mode: bool = False,
    on_retry: Callable[[str], object] = lambda why: None,
) -> "ModelResponse":
    """One model call, which blocks. Raises StepError or Stopped. Several threads may ask at once.

    Secrets are masked in all that is sent. A transient error is retried once, and `on_retry` hears why.
    `json_mode` asks for a JSON object, and checks nothing. The counts in `.usage` are 0 if none were given.
    """
    with ai_extra():
        from executions.connectors.ai.model_client import request
        from executions.connectors.ai.model_transport import ModelTransport

    with failing_step():
        return request(endpoint, messages, tools, json_mode, ModelTransport(endpoint, mask, stop, on_retry))
