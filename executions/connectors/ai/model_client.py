"""A pydantic-ai model for an endpoint. Import it inside `extra.ai_extra()`, and only when it is needed."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import httpx2
import pydantic_ai
from openai import AsyncOpenAI
from pydantic import ValidationError
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from executions.activities.contract import StepError
from executions.agents.extra import silence
from executions.agents.llm import Endpoint
from executions.connectors.ai.model_transport import ModelTransport

# The banner brings a daily version check, which calls the library's makers.
pydantic_ai.BANNER_ENABLED = False
silence("openai")

# What most OpenAI-compatible servers understand.
_PROFILE = OpenAIModelProfile(
    openai_chat_supports_max_completion_tokens=False, openai_supports_strict_tool_definition=False
)


@asynccontextmanager
async def open_model(
    endpoint: Endpoint, mask: Callable[[str], str], on_retry: Callable[[str], object] = lambda why: None
) -> AsyncIterator[Model]:
    """A model for requests that are not streamed. Each ends in a response or a StepError."""
    settings = ModelSettings()
    if endpoint.max_tokens is not None:
        settings["max_tokens"] = endpoint.max_tokens
    if endpoint.temperature is not None:
        settings["temperature"] = endpoint.temperature
    transport = ModelTransport(endpoint, mask, on_retry)
    async with httpx2.AsyncClient(transport=transport, trust_env=False) as http:
        # The transport sets address and headers itself, so what the SDK reads from OPENAI_* goes nowhere.
        client = AsyncOpenAI(base_url="http://model.invalid", api_key="-", max_retries=0, http_client=http)
        provider = OpenAICompatibleProvider("openai-compatible", openai_client=client)
        yield _PlainErrors(
            OpenAIChatModel(endpoint.model, provider=provider, profile=_PROFILE, settings=settings)
        )


async def request(
    endpoint: Endpoint,
    messages: Sequence[ModelMessage],
    mask: Callable[[str], str],
    tools: Sequence[ToolDefinition],
    json_mode: bool,
    on_retry: Callable[[str], object],
) -> ModelResponse:
    settings = ModelSettings(extra_body={"response_format": {"type": "json_object"}}) if json_mode else None
    async with open_model(endpoint, mask, on_retry) as model:
        return await model_request(
            model,
            messages,
            model_settings=settings,
            model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
            instrument=False,
        )


class _PlainErrors(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        try:
            return await super().request(messages, model_settings, model_request_parameters)
        except Exception as error:
            raise _explained(error) from None


def _explained(error: Exception) -> StepError:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, StepError):
            return cause
        if isinstance(cause, ValidationError):
            first = cause.errors()[0]
            place = ".".join(map(str, first["loc"]))
            return StepError(f"The model's reply is malformed: {place}: {first['msg']}.")
        cause = cause.__cause__
    return StepError(f"The model call failed: {error}")
