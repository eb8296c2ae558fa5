"""llmQuery on the real engine and the real client libraries, against a scripted server."""

import json
import sys

import pytest

from executions import verbs
from executions.agents import llm
from executions.cluster.inline import driving
from executions.connectors.ai import model_transport
from tests.support.data_steps import stored_connection
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, run, set_global, wait_until, with_types
from tests.support.model_server import DROP, HANG, ModelServer, Reply, completion, fails, says
from tests.support.wsman.certificates import Certificates
from workflows.models.model_profile import ModelProfile

KEY = "sk-profile-0123456789"


@pytest.fixture
def server(transactional_db, monkeypatch):
    monkeypatch.setattr(model_transport, "RETRY_PAUSE_SECONDS", 0)
    with ModelServer() as made:
        made.activate(KEY)
        yield made


def query(**config):
    return run(chain(node("ask", "llmQuery", {"prompt": "Why?", **config})), checked=False)["ask"]


def test_it_asks_with_the_profiles_settings_and_returns_the_answer(server):
    server.activate(KEY, max_tokens=50, temperature=0.5)
    server.script(says("Weil: Größe 💾", "stop", (7, 3)))

    step = run(chain(node("ask", "llmQuery", {"prompt": "Why?", "systemPrompt": "Be brief."})))["ask"]

    assert (step.status, step.output) == ("Succeeded", "Weil: Größe 💾")
    assert step.params == {
        "model": "scripted",
        "promptTokens": 7,
        "completionTokens": 3,
        "totalTokens": 10,
        "finishReason": "stop",
    }
    (request,) = server.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert request.messages == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Why?"},
    ]
    assert (request.body["max_tokens"], request.body["temperature"]) == (50, 0.5)
    assert "response_format" not in request.body


@pytest.mark.parametrize(
    ("answer", "config", "error"),
    [
        (says("Delete all but", "length"), {}, "cut off at the token limit"),
        (says("Delete all but", "content_filter"), {}, "cut off by the endpoint's content filter"),
        (says(" "), {}, "is empty"),
        (says("Sure!"), {"jsonMode": True}, "is not JSON"),
        (Reply(b'{"choices": [{"message": {"content": "K\xf6ln"}}]}'), {}, "is not UTF-8 text"),
    ],
)
def test_an_answer_that_is_not_whole_fails_the_step(server, answer, config, error):
    server.script(answer)

    step = query(**config)

    assert step.status == "Failed"
    assert error in step.error


def test_json_in_a_code_fence_keeps_every_digit(server):
    server.script('```json\n{"sum": 12345678901234567.89}\n```')

    assert query(jsonMode=True).output == '{"sum":12345678901234567.89}'


def test_a_step_overrides_the_profile_and_its_key_is_masked_too(server):
    server.activate(KEY, max_tokens=50, temperature=0.5)
    server.script(says({"key": "sk-step-0123456789"}))

    step = query(model="other", apiKey="sk-step-0123456789", maxTokens="9", temperature=0, jsonMode=True)

    (request,) = server.requests
    assert json.loads(step.output) == {"key": "***"}
    assert request.headers["authorization"] == "Bearer sk-step-0123456789"
    assert [request.body[key] for key in ("model", "max_tokens", "temperature")] == ["other", 9, 0]
    assert request.body["response_format"] == {"type": "json_object"}


def test_another_base_url_obeys_the_address_policy_and_never_gets_the_profiles_key(server, settings):
    with ModelServer() as other:
        other.script("Hello")
        url = f"http://localhost:{other.port}/v1/chat/completions/"
        settings.NODEPILOT_HTTP_ALLOW = []
        blocked = query(baseUrl=url)
        settings.NODEPILOT_HTTP_ALLOW = ["127.0.0.1"]
        allowed = query(baseUrl=url)

    assert "NODEPILOT_HTTP_ALLOW" in blocked.error
    assert allowed.output == "Hello"
    (request,) = other.requests
    assert (request.path, request.headers["host"]) == ("/v1/chat/completions", f"localhost:{other.port}")
    assert "authorization" not in request.headers
    assert server.requests == []


def test_the_certificate_must_be_trusted_and_hold_the_name_that_was_asked_for(server, settings, tmp_path):
    certificates = Certificates(["localhost"], tmp_path)
    (tmp_path / "ca.pem").write_text(certificates.ca_pem)
    with ModelServer(certificates.context) as secure:
        secure.script("Hello")
        by_name = f"https://localhost:{secure.port}/v1"
        assert "certificate" in query(baseUrl=by_name).error
        settings.NODEPILOT_CA_FILE = str(tmp_path / "ca.pem")
        assert "certificate" in query(baseUrl=secure.url).error
        assert query(baseUrl=by_name).output == "Hello"


def test_secrets_are_masked_before_they_reach_the_model(server):
    set_global("password", 'hunter"2-ü', secret=True)
    set_global("account", "user", secret=True)
    stored_connection("Unused", "db-pa55word", provider="postgres", host="db.example.test", username="app")
    server.script("Fine")

    query(prompt="Try {{globals.password}} or db-pa55word", systemPrompt="As {{globals.account}}")

    assert server.requests[0].messages == [
        {"role": "system", "content": "As ***"},
        {"role": "user", "content": "Try *** or ***"},
    ]


def test_a_prompt_that_a_short_secret_would_garble_is_not_sent(server):
    set_global("pin", "7", secret=True)
    server.activate()

    assert "would garble" in query(prompt="Is 170 GB enough?").error
    assert server.requests == []


def test_nothing_in_the_environment_adds_to_a_request_or_redirects_it(server, monkeypatch):
    server.activate()
    server.script("Fine")
    with ModelServer() as elsewhere:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
            monkeypatch.setenv(f"OPENAI_{name}", "X-Ambient: ambient")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)

        assert query().output == "Fine"

    assert elsewhere.requests == []
    assert set(server.requests[0].headers) == {
        *("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
    }


def test_the_environment_is_used_only_while_no_profile_is_active(server, settings):
    server.script("From the environment")
    ModelProfile.objects.update(is_active=False)
    assert query().error.startswith("AI is off: no model profile is active.")

    settings.NODEPILOT_LLM_BASE_URL, settings.NODEPILOT_LLM_MODEL = server.url, "fallback"
    assert query().output == "From the environment"

    server.activate(is_enabled=False)
    assert query(baseUrl=server.url).error == "AI is switched off in the model profile 'Scripted'."
    assert [request.body["model"] for request in server.requests] == ["fallback"]


def test_without_the_extra_the_step_says_how_to_install_it(server, monkeypatch):
    monkeypatch.setattr(llm, "_is_loaded", False)
    monkeypatch.delitem(sys.modules, "executions.connectors.ai.model_client", raising=False)
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)

    assert "nodepilot[ai]" in query().error


def test_a_transient_error_is_retried_once(server):
    server.script(fails(503), "Second time", DROP, "Again")

    assert [query().output, query().output] == ["Second time", "Again"]


@pytest.mark.parametrize(
    ("answer", "requests", "words"),
    [
        (
            fails(429, "Slow down"),
            2,
            "HTTP 429. It is limiting requests. It said: Slow down It was tried twice.",
        ),
        (fails(401, f"Bad key {KEY}"), 1, "HTTP 401. Check the API key. It said: Bad key ***"),
        (Reply(b"", 307, {"Location": "/elsewhere"}), 1, "HTTP 307. Redirects are not followed."),
        (Reply(b"<html>Sign in</html>"), 1, "malformed: it is not JSON. It said: <html>Sign in</html>"),
        (Reply({"error": "No such model"}), 1, "malformed: it holds no message. It said: No such model"),
        (completion({"content": 5}, "stop"), 1, "malformed: choices.0.message.content"),
        (completion({"refusal": "Not that."}, "stop"), 1, "The model refused to answer. Not that."),
        (Reply(b" " * (model_transport.MOST_REPLY_BYTES + 1)), 1, "over the limit of 16 MiB"),
    ],
    ids=["429", "401", "redirect", "HTML", "no message", "wrong type", "refusal", "too large"],
)
def test_a_bad_answer_ends_in_a_clear_error(server, answer, requests, words):
    server.when("", answer, repeat=True)

    step = query()

    assert step.status == "Failed"
    assert words in step.error
    assert len(server.requests) == requests


def test_a_silent_or_absent_endpoint_ends_in_a_clear_error(server, monkeypatch, closed_port):
    server.when("", HANG, repeat=True)
    silent = llm.ModelEndpoint(server.url, "m", timeout_seconds=0.05)
    server.activate(base_url=f"http://127.0.0.1:{closed_port}")
    assert "cannot be reached" in query().error

    monkeypatch.setattr(llm, "endpoint_of", lambda profile: silent)
    assert query().error.endswith("did not answer within 0.05 s. It was tried twice.")


def test_a_sparse_reply_is_an_answer_with_unknown_counts(server):
    server.script(Reply({"choices": [{"message": {"content": "Hi"}}]}))

    step = query()

    assert (step.output, step.params["totalTokens"], step.params["finishReason"]) == ("Hi", None, "")


def test_the_token_limit_is_sent_under_its_other_name_if_the_endpoint_asks_for_that(server):
    server.script(fails(400, "Use 'max_completion_tokens' instead."), "Fine")

    assert query(maxTokens=9).output == "Fine"
    assert server.requests[1].body["max_completion_tokens"] == 9
    assert "max_tokens" not in server.requests[1].body


def test_a_cancel_ends_the_wait_for_the_model(server):
    server.script(HANG)
    with driving(with_types()):
        execution = verbs.start(None, publish(chain(node("ask", "llmQuery", {"prompt": "Why?"}))))
        wait_until(lambda: server.requests)
        verbs.cancel(None, execution)

        assert finish(execution)["ask"].status == "Cancelled"
    assert len(server.requests) == 1


def test_bad_values_name_their_fields(server):
    error = query(temperature=3, maxTokens=0, timeoutSeconds=-1, baseUrl="ftp://host").error

    assert all(f"config.{key}" in error for key in ("temperature", "maxTokens", "timeoutSeconds", "baseUrl"))
    assert server.requests == []
