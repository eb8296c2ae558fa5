"""A scripted OpenAI-compatible server on loopback.

    with ModelServer() as server:
        server.activate()                                    # makes it the active model profile
        server.script(calls("files_read", path="/a"), "Done")   # answers in order; text is `says(text)`
        server.when("You are the reviewer", "Approved")      # a script for requests that hold this text
        server.when(lambda request: request.tools, calls("x"), repeat=True)
        ...
        server.requests[0].messages

An answer can also be a function from the Request to an answer. It runs on the request's own thread, so it
may wait at a barrier. A request that nothing answers gets HTTP 400, which fails the step at once.
"""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nodepilot.core.crypto import seal
from workflows.models.model_profile import ModelProfile

HANG = object()
"""An answer that never comes."""
DROP = object()
"""The connection closes without an answer."""

_call_ids = itertools.count(1)


@dataclass
class Request:
    path: str
    headers: dict
    """By lower-case name."""
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return "\n".join(m["content"] for m in self.messages if m["role"] in ("system", "developer"))

    @property
    def last(self):
        """The text of the last message."""
        return self.messages[-1].get("content") or ""

    @property
    def text(self):
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def tools(self):
        """The names of the tools on offer."""
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]


@dataclass
class Reply:
    """Any HTTP answer. A body that is not bytes is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(message, finish_reason, usage=(10, 5)):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    body = {"id": "c", "object": "chat.completion", "created": 1, "model": "scripted", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Reply(body)


def says(text, finish_reason="stop", usage=(10, 5)):
    """Anything but text is said as JSON."""
    return completion({"content": text if isinstance(text, str) else json.dumps(text)}, finish_reason, usage)


def calls(tool, /, **arguments):
    return calls_all((tool, arguments))


def calls_all(*pairs):
    """Several (tool, arguments) in one reply. Arguments given as text are sent as they are."""
    tool_calls = [
        {
            "id": f"call_{next(_call_ids)}",
            "type": "function",
            "function": {"name": tool, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for tool, given in pairs
    ]
    return completion({"content": None, "tool_calls": tool_calls}, "tool_calls")


def fails(status, message="Scripted failure"):
    """With `Retry-After: 0`, so that a retry does not pause."""
    return Reply({"error": {"message": message}}, status, {"Retry-After": "0"})


class ModelServer:
    def __init__(self, tls=None):
        """`tls` is a server's SSL context."""
        self.requests = []
        self._rules, self._script = [], []
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def activate(self, api_key="", **fields):
        ModelProfile.objects.update(is_active=False)
        fields = {"name": "Scripted", "base_url": self.url, "model": "scripted", **fields}
        return ModelProfile.objects.create(is_active=True, sealed_api_key=api_key and seal(api_key), **fields)

    def script(self, *answers):
        """The answers to requests that no rule takes."""
        self._script += answers

    def when(self, condition, *answers, repeat=False):
        """The first rule that fits and has an answer left is used. With `repeat` the last answer stays."""
        fits = condition if callable(condition) else lambda request: condition in request.text
        self._rules.append((fits, list(answers), repeat))

    def _answer(self, request):
        answer = fails(400, "The script has no answer left.")
        with self._lock:
            self.requests.append(request)
            for fits, answers, repeat in [*self._rules, (lambda _: True, self._script, False)]:
                if answers and fits(request):
                    answer = answers[0] if repeat and len(answers) == 1 else answers.pop(0)
                    break
        answer = answer(request) if callable(answer) else answer
        if answer is HANG:
            self._closing.wait()
        if answer is HANG or answer is DROP:
            return None
        return answer if isinstance(answer, Reply) else says(answer)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if (reply := self.server.owner._answer(Request(self.path, headers, body))) is None:
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
