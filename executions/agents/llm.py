"""The language model that the AI steps talk to.

    load_libraries(step)
    endpoint = active_endpoint(step)  # dataclasses.replace(endpoint, model=...) for another model
    response = ask(endpoint, messages, step, tools=[ToolDefinition(...)])

`ask` blocks and may be called from several threads at once. To drive a `pydantic_ai.Agent` instead, use
`model_client.open_model` inside `blocking.run_until_stopped`. Either way, secrets are masked in all that
is sent, a transient error is retried once, and every failure is a StepError in the operator's words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from django.conf import settings

from executions.activities.contract import Failure, StepContext, StepError
from executions.agents.blocking import run_until_stopped
from executions.agents.extra import ai_extra
from executions.connectors.stopping import StopToken
from nodepilot.core.crypto import Undecryptable, unseal
from workflows.models.model_profile import DEFAULT_TIMEOUT_SECONDS, ModelProfile

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.tools import ToolDefinition

# Local servers take a placeholder such as "none". Masking that all through a run would garble it.
_SHORTEST_REAL_KEY = 8
_is_loaded = False


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    max_tokens: int | None = None
    temperature: float | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    """For one request; a retry gets as long again."""
    addresses: Sequence[str] = ()
    """Connect only to these, which the address policy has checked. Empty for what an admin has set up."""


class Caller(Protocol):
    """The part of a step's context that a request needs."""

    stop: StopToken

    def mask(self, text: str) -> str: ...


def load_libraries(step: StepContext) -> None:
    """Import them off the step's clock: that takes seconds, once in each process. Call it first in `run`."""
    global _is_loaded
    if not _is_loaded:
        with step.queued("Loading the AI libraries"), ai_extra():
            import executions.connectors.ai.model_client  # noqa: F401
        _is_loaded = True


def active_endpoint(step: StepContext) -> Endpoint:
    """The active profile, or else the one in the environment. Fails the step if AI is off."""
    profile = step.query(ModelProfile.objects.filter(is_active=True).first)
    if profile and not profile.is_enabled:
        raise StepError(f"AI is switched off in the model profile '{profile}'.", Failure.PERMANENT)
    endpoint = endpoint_of(profile) if profile else environment_endpoint()
    if endpoint is None:
        raise StepError(
            "AI is off: no model profile is active. An admin can add one under 'Model profiles', "
            "or set NODEPILOT_LLM_BASE_URL and NODEPILOT_LLM_MODEL.",
            Failure.PERMANENT,
        )
    hide_key(step, endpoint.api_key)
    return endpoint


def hide_key(step: StepContext, key: str) -> None:
    if len(key) >= _SHORTEST_REAL_KEY:
        step.hide(key)


def endpoint_of(profile: ModelProfile) -> Endpoint:
    try:
        key = unseal(profile.sealed_api_key) if profile.sealed_api_key else ""
    except Undecryptable as error:
        raise StepError(
            f"The key of the model profile '{profile}' cannot be read. {error}", Failure.PERMANENT
        ) from None
    return Endpoint(
        profile.base_url, profile.model, key, profile.max_tokens, profile.temperature, profile.timeout_seconds
    )


def environment_endpoint() -> Endpoint | None:
    if not (settings.NODEPILOT_LLM_BASE_URL and settings.NODEPILOT_LLM_MODEL):
        return None
    return Endpoint(
        settings.NODEPILOT_LLM_BASE_URL, settings.NODEPILOT_LLM_MODEL, settings.NODEPILOT_LLM_API_KEY
    )


def why_cut_off(response: "ModelResponse") -> str:
    """Empty for a whole answer."""
    causes = {"length": "at the token limit", "content_filter": "by the endpoint's content filter"}
    cause = causes.get(response.finish_reason or "")
    return f"The model's answer was cut off {cause}." if cause else ""


def ask(
    endpoint: Endpoint,
    messages: Sequence["ModelMessage"],
    caller: Caller,
    *,
    tools: Sequence["ToolDefinition"] = (),
    json_mode: bool = False,
    on_retry: Callable[[str], object] = lambda why: None,
) -> "ModelResponse":
    """One model call. Raises StepError, or Stopped once `caller.stop` is requested.

    The response has `.text`, `.tool_calls` and `.usage`, whose counts are 0 if the endpoint gave none.
    `json_mode` asks for a JSON object, and checks nothing. `on_retry` hears why a request is repeated.
    """
    with ai_extra():
        from executions.connectors.ai.model_client import request

    return run_until_stopped(
        lambda: request(endpoint, messages, caller.mask, tools, json_mode, on_retry), caller.stop
    )
