import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, field_validator

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext
from executions.agents.llm import ACTIVE_PROFILE, active_endpoint, ask, hide_key, load_libraries, why_cut_off
from executions.agents.result_schema import parse_json
from executions.agents.step_view import masking_all_secrets
from executions.connectors.ai.endpoints import ModelEndpoint
from nodepilot.core.redaction import MASK
from workflows.definition.catalog import Need, catalog
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.hints import Code, Widget
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE
from workflows.definition.templates import has_template
from workflows.definition.values import Json, compact
from workflows.definition.web import flaw_in_url

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse


@catalog.register
class LlmQuery(Activity):
    """Asks a language model one question, through the active model profile."""

    name = "llmQuery"
    icon = "sparkles"
    outputs = {
        "model": "The model that answered.",
        "promptTokens": "Tokens sent; null if the endpoint does not count them.",
        "completionTokens": "Tokens in the answer.",
        "totalTokens": "Both together.",
        "finishReason": "Such as `stop`; empty if unknown. An answer that was cut off fails the step.",
    }
    output_types = {"promptTokens": "number", "completionTokens": "number", "totalTokens": "number"}

    class Config(NodeConfig):
        prompt: Annotated[str, Code("text")] = Field(min_length=1, description="The question.")
        system_prompt: Annotated[str, Code("text")] = Field(
            default="", description="The model's role and rules."
        )
        json_mode: bool = Field(
            default=False, description="Ask for a JSON object. Any other answer fails the step."
        )
        model: str = Field(default="", description="Empty takes the profile's model.")
        base_url: str = Field(
            default="", description="Another OpenAI-compatible endpoint. It never gets the profile's key."
        )
        api_key: Annotated[str, Widget("secret")] = Field(
            default="",
            description="Replaces the profile's key. "
            "Keep it in a secret global, and write `{{globals.NAME}}`.",
        )
        max_tokens: int | None = Field(
            default=None, gt=0, description="The most tokens in the answer; empty takes the profile's."
        )
        temperature: float | None = Field(
            default=None, ge=0, le=2, description="Higher is more varied; empty takes the profile's."
        )
        timeout_seconds: float = Field(
            default=0, ge=0, description="Time limit for one attempt; 0 takes the profile's."
        )

        @field_validator("base_url")
        @classmethod
        def _is_a_url(cls, given: str) -> str:
            url = given.strip()
            if url and not has_template(url) and (flaw := flaw_in_url(url)):
                raise ValueError(flaw.rstrip("."))
            return url

    def needs(self, node: Node) -> Iterable[Need]:
        return [*super().needs(node), ACTIVE_PROFILE]

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        hide_key(step, config.api_key.strip())
        for word in set(re.findall(r"\w+", f"{config.system_prompt} {config.prompt}")):
            left = len(step.mask(word).replace(MASK, ""))
            if left and 0 < len(word) - left < SHORTEST_MASKED_EVERYWHERE:
                why = "Masking a short secret would garble words of the prompt. Use a longer secret."
                return Failed(why, Failure.PERMANENT)
        endpoint = _overridden(active_endpoint(step), config)
        load_libraries(step)
        from pydantic_ai.messages import ModelRequest, SystemPromptPart, UserPromptPart

        system = [SystemPromptPart(config.system_prompt)] if config.system_prompt.strip() else []
        question = ModelRequest([*system, UserPromptPart(config.prompt)])
        response = ask(
            endpoint, [question], masking_all_secrets(step).mask, step.stop, json_mode=config.json_mode
        )
        if not response.text and response.finish_reason == "content_filter":
            said = (response.provider_details or {}).get("refusal", "")
            return Failed(f"The model refused to answer. {said}".strip(), Failure.PERMANENT)
        text, params = response.text or "", _params(response)
        if why := why_cut_off(response):
            advice = " Raise maxTokens, or ask for less." if response.finish_reason == "length" else ""
            return Failed(why + advice, Failure.PERMANENT, text, params)
        if not text.strip():
            return Failed("The model's answer is empty.", params=params)
        return _as_json(text, params) if config.json_mode else Done(text, params)


def _as_json(text: str, params: dict[str, Json]) -> Outcome:
    try:
        value = parse_json(text)
    except ValueError as error:
        return Failed(f"The model's answer is not JSON: {error}.", output=text, params=params)
    if not isinstance(value, dict):
        return Failed("The model's answer is JSON, but no object.", output=text, params=params)
    return Done(compact(value) if text.lstrip().startswith("`") else text, params)


def _overridden(profile: ModelEndpoint, config: LlmQuery.Config) -> ModelEndpoint:
    if config.base_url:
        profile = replace(profile, base_url=config.base_url, is_trusted=False, api_key="")
    return replace(
        profile,
        model=config.model.strip() or profile.model,
        api_key=config.api_key.strip() or profile.api_key,
        max_tokens=config.max_tokens or profile.max_tokens,
        temperature=profile.temperature if config.temperature is None else config.temperature,
        timeout_seconds=config.time_limit or profile.timeout_seconds,
    )


def _params(response: "ModelResponse") -> dict[str, Json]:
    usage = response.usage
    counts = {
        "promptTokens": usage.input_tokens,
        "completionTokens": usage.output_tokens,
        "totalTokens": usage.total_tokens,
    }
    return {
        "model": response.model_name or "",
        **{name: count if usage.total_tokens else None for name, count in counts.items()},
        "finishReason": str((response.provider_details or {}).get("finish_reason", "")),
    }
