"""The one way out to a model: every request passes here, whatever the SDK above made of it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import httpx2

from executions.connectors.ai.endpoints import ModelEndpoint
from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.http.client import send
from executions.connectors.http.messages import Proxy, Reply, Request
from executions.connectors.sockets import ConnectError
from executions.connectors.stopping import StopToken
from nodepilot.core.redaction import Redactor
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode
from workflows.definition.web import MediaType, flaw_in_url

MOST_REPLY_BYTES = 16 * 1024 * 1024
RETRY_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30
_JSON = "application/json"
_TRANSIENT = {408, 429, 500, 502, 503, 504}
_ADVICE = {
    401: "Check the API key.",
    403: "Check the API key.",
    404: "Check the model's name, and whether the base URL should end in /v1.",
    429: "It is limiting requests.",
}
# Roles, ids and names are protocol: masking a secret that happens to be "user" must not break those.
_PROSE_KEYS = {"content", "text", "description"}


class _Transient(Exception):
    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        asked = int(retry_after) if retry_after.isdecimal() and len(retry_after) < 9 else RETRY_PAUSE_SECONDS
        self.pause = min(asked, _LONGEST_PAUSE_SECONDS)


class ModelTransport(httpx2.AsyncBaseTransport):
    """Sends chat completions to the endpoint alone: no proxy, no redirect, and only our own headers.

    It blocks, so it needs an event loop to itself.
    """

    def __init__(
        self,
        endpoint: ModelEndpoint,
        mask: Callable[[str], str],
        stop: StopToken,
        on_retry: Callable[[str], object],
    ) -> None:
        self._endpoint, self._mask, self._stop, self._on_retry = endpoint, mask, stop, on_retry
        if flaw := flaw_in_url(endpoint.base_url):
            raise OutboundError(f"The model's base URL {flaw}", "invalid")
        url = httpx2.URL(endpoint.base_url)
        # People often paste the whole address.
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._name = f"The model endpoint {url.netloc.decode()}"
        headers = {"Accept": _JSON, "Accept-Encoding": "identity", "Content-Type": _JSON}
        if key := endpoint.api_key.strip():
            if not (key.isascii() and key.isprintable()):
                raise OutboundError("The API key holds a character that a header cannot.", "invalid")
            headers["Authorization"] = f"Bearer {key}"
        self._request = Request("POST", str(url), headers, None, Proxy("direct"), endpoint.is_trusted)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = self._masked(json.loads(await request.aread()))
        try:
            reply = self._attempt(body)
        except _Transient as first:
            self._on_retry(str(first))
            self._stop.wait(first.pause)
            try:
                reply = self._attempt(body)
            except _Transient as second:
                raise OutboundError(f"{second} It was tried twice.", "rejected") from None
        return httpx2.Response(200, headers={"Content-Type": _JSON}, content=json.dumps(reply).encode())

    def _masked(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._masked(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item, key) for item in value]
        return self._mask(value) if isinstance(value, str) and key in _PROSE_KEYS else value

    def _attempt(self, body: dict[str, Any]) -> dict[str, Any]:
        reply = self._post(body)
        status, text = reply.status, ""
        try:
            text = decode(reply.body, MediaType.of(reply.headers.get("content-type", "")).charset)
        except NotText as error:
            if status == 200:
                raise OutboundError(f"The model's reply {error}.", "rejected") from None
        if status == 200:
            return self._completion(text)
        if status == 400 and "max_tokens" in body and "max_completion_tokens" in text:
            # OpenAI's newer models take only this name, and many other servers only the old one.
            body["max_completion_tokens"] = body.pop("max_tokens")
            return self._attempt(body)
        advice = "Redirects are not followed." if 300 <= status < 400 else _ADVICE.get(status, "")
        message = " ".join(filter(None, [f"{self._name} answered HTTP {status}.", advice, self._quote(text)]))
        if status in _TRANSIENT:
            raise _Transient(message, reply.headers.get("retry-after", ""))
        raise OutboundError(message, "rejected" if status >= 500 else "invalid")

    def _post(self, body: dict[str, Any]) -> Reply:
        self._stop.check()
        request, seconds = (
            replace(self._request, body=json.dumps(body).encode()),
            self._endpoint.timeout_seconds,
        )
        deadline = Deadline(seconds)
        try:
            return send(
                request, seconds=seconds, stop=self._stop, most_bytes=MOST_REPLY_BYTES, most_redirects=0
            )
        except OutboundError as error:
            if error.cause == "invalid" and error.was_sent:
                raise OutboundError("The model's reply is over the limit of 16 MiB.", "invalid") from None
            if error.cause != "invalid" and deadline.is_over:
                raise _Transient(f"{self._name} did not answer within {seconds:g} s.") from None
            if isinstance(error, ConnectError):
                raise OutboundError(f"{self._name} cannot be reached: {error}", "unreachable") from None
            if error.cause == "lost":
                raise _Transient(f"{self._name} broke the connection off. {error}") from None
            raise

    def _completion(self, text: str) -> dict[str, Any]:
        """The reply, with the bookkeeping filled in that small servers leave out and the SDK insists on."""
        reply = _parsed(text)
        choices = reply.get("choices") if isinstance(reply, dict) else None
        first = choices[0] if isinstance(choices, list) and choices else None
        if not (isinstance(first, dict) and isinstance(first.get("message"), dict)):
            flaw = "it is not JSON" if reply is None else "it holds no message"
            raise OutboundError(
                f"The model's reply is malformed: {flaw}. {self._quote(text)}".strip(), "rejected"
            )
        usage = reply.get("usage")
        counts = ("prompt_tokens", "completion_tokens", "total_tokens")
        return {
            "id": "",
            "object": "chat.completion",
            "created": 0,
            "model": reply.get("model") or self._endpoint.model,
            "choices": [{**first, "index": 0, "message": {**first["message"], "role": "assistant"}}],
            "usage": {name: usage.get(name) or 0 for name in counts} if isinstance(usage, dict) else None,
        }

    def _quote(self, text: str) -> str:
        said = _parsed(text)
        for key in ("error", "message"):
            said = said.get(key, said) if isinstance(said, dict) else said
        # Masked before it is cut, or half of a secret would remain.
        words = self._mask(Redactor([self._endpoint.api_key]).mask(said if isinstance(said, str) else text))
        return f"It said: {shorten(' '.join(words[:4000].split()), 300)}" if words.strip() else ""


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
