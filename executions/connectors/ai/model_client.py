"""Asks a model through pydantic-ai, which takes seconds to import."""

import asyncio
import logging
from collections.abc import Sequence

import httpx2
import pydantic_ai
from openai import AsyncOpenAI
from pydantic import ValidationError
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from executions.connectors.ai.endpoints import ModelEndpoint
from executions.connectors.ai.model_transport import ModelTransport
from executions.connectors.errors import OutboundError
from executions.connectors.stopping import Stopped

# The banner brings a daily version check, which calls the library's makers.
pydantic_ai.BANNER_ENABLED = False
# It logs what it sends and receives, unmasked. We report its failures ourselves.
logging.getLogger("openai").setLevel(logging.CRITICAL + 1)

# What most OpenAI-compatible servers understand.
_PROFILE = OpenAIModelProfile(
    openai_chat_supports_max_completion_tokens=False, openai_supports_strict_tool_definition=False
)


def request(
    endpoint: ModelEndpoint,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    json_mode: bool,
    transport: ModelTransport,
) -> ModelResponse:
    """Raises OutboundError or Stopped."""
    settings = ModelSettings()
    if endpoint.max_tokens is not None:
        settings["max_tokens"] = endpoint.max_tokens
    if endpoint.temperature is not None:
        settings["temperature"] = endpoint.temperature
    if json_mode:
        settings["extra_body"] = {"response_format": {"type": "json_object"}}
    http = httpx2.AsyncClient(transport=transport, trust_env=False)
    # The transport sets address and headers itself, so what the SDK reads from OPENAI_* goes nowhere.
    client = AsyncOpenAI(base_url="http://model.invalid", api_key="-", max_retries=0, http_client=http)
    provider = OpenAICompatibleProvider("openai-compatible", openai_client=client)
    model = OpenAIChatModel(endpoint.model, provider=provider, profile=_PROFILE, settings=settings)
    offer = ModelRequestParameters(function_tools=list(tools))
    try:
        return asyncio.run(model_request(model, messages, model_request_parameters=offer, instrument=False))
    except Exception as error:
        raise _explained(error) from None


def _explained(error: Exception) -> OutboundError | Stopped:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OutboundError | Stopped):
            return cause
        if isinstance(cause, ValidationError):
            first = cause.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return OutboundError(f"The model's reply is malformed: {place}: {first['msg']}.", "rejected")
        cause = cause.__cause__
    return OutboundError(f"The model call failed: {error}", "rejected")
