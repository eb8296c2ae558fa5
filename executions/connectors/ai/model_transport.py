"""The one way out to a model: every request passes here, whatever the SDK above made of it."""

import json
from collections.abc import Callable
from typing import Any

import anyio
import httpx2

from executions.activities.contract import Failure, StepError
from executions.agents.llm import Endpoint
from executions.agents.network import direct_transport, model_url
from nodepilot.core.redaction import Redactor
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode

MOST_REPLY_BYTES = 16 * 1024 * 1024
RETRY_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30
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
    """Sends chat completions to the endpoint alone: no proxy, no redirect, and only our own headers."""

    def __init__(
        self, endpoint: Endpoint, mask: Callable[[str], str], on_retry: Callable[[str], object]
    ) -> None:
        self._endpoint, self._mask, self._on_retry = endpoint, mask, on_retry
        self._url = model_url(endpoint.base_url)
        self._name = f"The model endpoint {self._url.netloc.decode()}"
        self._headers = {
            "Host": self._url.netloc.decode(),
            "Accept": "application/json",
            "Accept-Encoding": "identity",
            "Content-Type": "application/json",
            "User-Agent": "NodePilot",
        }
        if key := endpoint.api_key.strip():
            if not (key.isascii() and key.isprintable()):
                raise StepError("The API key holds a character that a header cannot.", Failure.PERMANENT)
            self._headers["Authorization"] = f"Bearer {key}"
        self._network = direct_transport()

    async def aclose(self) -> None:
        await self._network.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = self._masked(json.loads(await request.aread()))
        try:
            reply = await self._attempt(body)
        except _Transient as first:
            self._on_retry(str(first))
            await anyio.sleep(first.pause)
            try:
                reply = await self._attempt(body)
            except _Transient as second:
                raise StepError(f"{second} It was tried twice.") from None
        return httpx2.Response(
            200, headers={"Content-Type": "application/json"}, content=json.dumps(reply).encode()
        )

    def _masked(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._masked(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item, key) for item in value]
        return self._mask(value) if isinstance(value, str) and key in _PROSE_KEYS else value

    async def _attempt(self, body: dict[str, Any]) -> dict[str, Any]:
        seconds = self._endpoint.timeout_seconds
        try:
            with anyio.fail_after(seconds):
                response, text = await self._post(body)
        except TimeoutError:
            raise _Transient(f"{self._name} did not answer within {seconds:g} s.") from None
        except httpx2.ConnectError as error:
            raise StepError(f"{self._name} cannot be reached: {error}") from None
        except httpx2.RequestError as error:
            raise _Transient(f"{self._name} broke the connection off ({type(error).__name__}).") from None
        status = response.status_code
        if status == 200:
            return self._completion(text)
        if status == 400 and "max_tokens" in body and "max_completion_tokens" in text:
            # OpenAI's newer models take only this name, and many other servers only the old one.
            body["max_completion_tokens"] = body.pop("max_tokens")
            return await self._attempt(body)
        advice = "Redirects are not followed." if 300 <= status < 400 else _ADVICE.get(status, "")
        message = " ".join(filter(None, [f"{self._name} answered HTTP {status}.", advice, self._quote(text)]))
        if status in _TRANSIENT:
            raise _Transient(message, response.headers.get("Retry-After", ""))
        raise StepError(message, Failure.TRANSIENT if status >= 500 else Failure.PERMANENT)

    async def _post(self, body: dict[str, Any]) -> tuple[httpx2.Response, str]:
        response = await self._send(json.dumps(body).encode())
        content = bytearray()
        try:
            # Raw, since we ask for no compression, and unpacking could get past the limit.
            async for piece in response.aiter_raw():
                content += piece
                if len(content) > MOST_REPLY_BYTES:
                    raise StepError("The model's reply is over the limit of 16 MiB.", Failure.PERMANENT)
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()
        try:
            return response, decode(bytes(content), response.charset_encoding)
        except NotText as error:
            if response.status_code == 200:
                raise StepError(f"The model's reply {error}.") from None
            return response, ""

    async def _send(self, content: bytes) -> httpx2.Response:
        async def to(host: str) -> httpx2.Response:
            return await self._network.handle_async_request(
                httpx2.Request(
                    "POST",
                    self._url.copy_with(host=host),
                    headers=self._headers,
                    content=content,
                    extensions={"sni_hostname": self._url.raw_host.decode()},
                )
            )

        *others, last = self._endpoint.addresses or [self._url.host]
        for address in others:
            try:
                return await to(address)
            except httpx2.ConnectError:
                continue
        return await to(last)

    def _completion(self, text: str) -> dict[str, Any]:
        """The reply, with the bookkeeping filled in that small servers leave out and the SDK insists on."""
        reply = _parsed(text)
        choices = reply.get("choices") if isinstance(reply, dict) else None
        first = choices[0] if isinstance(choices, list) and choices else None
        if not (isinstance(first, dict) and isinstance(first.get("message"), dict)):
            flaw = "it is not JSON" if reply is None else "it holds no message"
            raise StepError(f"The model's reply is malformed: {flaw}. {self._quote(text)}".strip())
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
