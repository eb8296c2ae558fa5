"""Runs against the endpoint that REAL_MODEL_BASE_URL, _NAME and _API_KEY name; see docs/guides/ai.md."""

import json
import os

import pytest

from executions.agents.profile_check import try_profile
from tests.support.definitions import chain, node
from tests.support.engine import run
from workflows.models.model_profile import ModelProfile
from workflows.resources.model_profiles.verbs import save_profile

BASE_URL, MODEL, KEY = (os.environ.get(f"REAL_MODEL_{name}", "") for name in ("BASE_URL", "NAME", "API_KEY"))

pytestmark = pytest.mark.skipif(not BASE_URL, reason="REAL_MODEL_BASE_URL names no endpoint.")


@pytest.fixture(autouse=True)
def profile(transactional_db):
    made = ModelProfile(name="Real", base_url=BASE_URL, model=MODEL, max_tokens=1000, timeout_seconds=50)
    save_profile(None, made, KEY)
    return made


def step(kind, **config):
    finished = run(chain(node("ai", kind, config)))["ai"]
    assert finished.status == "Succeeded", finished.error
    return finished


def test_the_test_button_gets_an_answer(profile):
    result = try_profile(None, profile)

    assert result.error == ""
    assert result.answer


def test_a_query_is_answered_and_its_tokens_are_counted():
    answered = step("llmQuery", systemPrompt="Answer in one word.", prompt="What is the capital of France?")

    assert "paris" in answered.output.lower()
    assert int(answered.params["totalTokens"]) > int(answered.params["completionTokens"]) > 0


def test_json_mode_yields_an_object():
    answered = step("llmQuery", jsonMode=True, prompt='Reply with the JSON object {"ok": true}.')

    assert isinstance(json.loads(answered.output), dict)
