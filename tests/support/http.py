"""A scriptable HTTP server on a free loopback port.

with HttpServer() as server:
    server.on("/deals", Answer(500), {"id": 1})      # in turn; the last one repeats
    server.on("POST /tasks", lambda request: Answer(201, request.json))
    ... server.url("/deals") ... server.requests
"""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HANG_UP = object()
"""Close the connection without an answer."""
HANG = object()
"""Say nothing until the client goes away."""


@dataclass
class Answer:
    status: int = 200
    body: object = ""
    """Text, bytes, or anything else as JSON."""
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


class HttpServer(ThreadingHTTPServer):
    """`tls` is a server's SSLContext. It is also a proxy that answers itself, or tunnels to `tunnel_to`."""

    request_queue_size = 1024

    def __init__(self, tls=None, tunnel_to=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.requests = []
        self.abandoned = threading.Event()
        """Set when a client has closed a connection that was left to HANG."""
        self.tls, self.tunnel_to = tls, tunnel_to
        self._routes, self._lock, self._clients = {}, threading.Lock(), set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.shutdown()
        self.server_close()
        self.drop_connections()

    def drop_connections(self):
        for client in list(self._clients):
            with suppress(OSError):
                socket.socket.shutdown(client, socket.SHUT_RDWR)

    def url(self, path="/", host="127.0.0.1"):
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}{path}"

    def on(self, route, *answers):
        """`route` is "/path", "METHOD /path" or "*". An answer is an Answer, a body, or a function."""
        self._routes[route] = list(answers)
        return self.url(route.split()[-1])

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            routes = (f"{request.method} {request.path}", request.path, "*")
            answers = next((self._routes[each] for each in routes if each in self._routes), [Answer(404)])
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
        return answer(request) if callable(answer) else answer

    def finish_request(self, request, client_address):
        with suppress(OSError), self.tls.wrap_socket(request, True) if self.tls else request as client:
            self._clients.add(client)
            try:
                super().finish_request(client, client_address)
            finally:
                self._clients.discard(client)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def log_message(self, *arguments):
        pass

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(
            Received(self.command, self.path, self.headers, body, self.client_address[1])
        )
        if self.command == "CONNECT" and self.server.tunnel_to:
            self._tunnel()
        elif answer is HANG or answer is HANG_UP:
            self.close_connection = True
            if answer is HANG:
                with suppress(OSError):
                    self.rfile.read()
                self.server.abandoned.set()
        else:
            self._send(answer if isinstance(answer, Answer) else Answer(200, answer))

    def _send(self, answer):
        body, headers = answer.body, answer.headers
        if not isinstance(body, str | bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        body = body.encode() if isinstance(body, str) else body
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _tunnel(self):
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.tunnel_to.port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=_pipe, args=(upstream, self.connection), daemon=True).start()
            _pipe(self.connection, upstream)


def _pipe(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
