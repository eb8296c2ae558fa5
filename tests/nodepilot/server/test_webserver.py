"""The web server against slow, idle and odd clients, around a small application."""

import errno
import http.client
import itertools
import json
import socket
import threading
import time
from contextlib import suppress

import pytest
from django.db import OperationalError, connection

from nodepilot.server import readiness, webserver
from nodepilot.server.bodies import MOST_BYTES, Bodies
from nodepilot.server.gateway import THREADS
from tests.support.engine import wait_until

CROWD = THREADS + 2


def request(path="/", *headers, method="GET", body=b""):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: here", *headers, "", ""]).encode() + body


def post(length, body=b"", *headers):
    return request("/", f"Content-Length: {length}", *headers, method="POST", body=body)


def answer_to(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, response.read()


def is_closed(client):
    with suppress(ConnectionError):
        while client.recv(1 << 20):
            pass
    return True


def echo(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH", 0))).decode()
    start_response("200 OK", [])
    return [
        json.dumps({key: value for key, value in environ.items() if key.isupper()} | {"body": body}).encode()
    ]


def seen(client):
    status, body = answer_to(client)
    assert status == 200, body
    return json.loads(body)


class Endless:
    """An application whose answer to /endless never ends."""

    def __init__(self):
        self.begun, self.closed = [], []

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] != "/endless":
            return echo(environ, start_response)
        start_response("200 OK", [])
        return self._pieces()

    def _pieces(self):
        self.begun.append(1)
        try:
            yield from itertools.repeat(b"x" * 100_000)
        finally:
            self.closed.append(1)


STALLS = {
    "silent": b"",
    "in the head": b"POST / HTTP/1.1\r\nHost: he",
    "in the body": post(10, b"half"),
    "in a large body": post(1_000_000, b"x" * 100_000),
    "in a chunk": request("/", "Transfer-Encoding: chunked", method="POST", body=b"9\r\nhalf"),
    "not reading": request("/endless"),
}


def test_stalled_clients_hold_no_thread(serve):
    application = Endless()
    site = serve(application)
    for data in [*STALLS.values()] * CROWD:
        site.connect(data)
    wait_until(lambda: len(application.begun) == CROWD)

    assert seen(site.connect(post(2, b"{}")))["body"] == "{}"


def test_stalled_clients_are_dropped_but_not_one_that_waits_for_us(serve):
    application, gate = Endless(), threading.Event()

    def gated(environ, start_response):
        if environ["PATH_INFO"] == "/slow":
            gate.wait()
        return application(environ, start_response)

    site = serve(gated)
    patient = site.connect(request("/slow"))
    clients = [site.connect(data) for data in STALLS.values()]
    wait_until(lambda: site.front.gateway.waiting and application.begun and len(site.connections) == 7)
    wait_until(lambda: sum(each.waits_for_client for each in list(site.connections)) == len(clients))

    def time_passes():
        for each in list(site.connections):
            each.drop_at -= 600
        return len(site.connections) == 1

    wait_until(time_passes, pause=0.1)
    gate.set()

    assert all(map(is_closed, clients))
    assert seen(patient)["PATH_INFO"] == "/slow"
    wait_until(lambda: application.closed)


def test_a_body_earns_time_by_its_bytes_and_cannot_save_it_up(serve):
    site = serve(echo)
    client = site.connect(post(10_000_000))
    ours = wait_until(lambda: [each for each in list(site.connections) if each.cycle])[0]
    wait_until(lambda: site.server.server_state.tasks)
    ours.drop_at = before = time.monotonic() + 300

    client.sendall(b"x" * 1024)
    wait_until(lambda: ours.drop_at > before + 0.9)
    assert ours.drop_at < before + 1.1
    client.sendall(b"x" * 9_000_000)
    wait_until(lambda: ours.drop_at > before + 299)
    assert ours.drop_at <= time.monotonic() + 600


def test_at_the_limit_idle_connections_make_room(serve):
    site = serve(echo, connections=32)
    idle = [site.connect() for _ in range(16)]
    for _ in range(60):
        assert seen(site.connect(request()))

    assert len(site.connections) <= 32
    assert all(map(is_closed, idle))


def test_a_client_that_resets_while_it_is_accepted_does_not_end_the_listening(serve, monkeypatch):
    accept, failures = (
        socket.socket.accept,
        [OSError(errno.EINVAL, "The network name is no longer available")],
    )

    def as_on_windows(listener):
        if failures:
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", as_on_windows)

    assert seen(serve(echo).connect(request()))
    assert not failures


def test_a_download_streams_and_stops_when_its_client_goes(serve):
    application = Endless()
    client = serve(application).connect(request("/endless"))

    assert client.recv(12) == b"HTTP/1.1 200"
    client.close()

    wait_until(lambda: application.closed)


@pytest.mark.parametrize("size", [0, 5, 32 * 1024 + 1, 3_000_000])
def test_bodies_and_answers_arrive_whole(serve, size):
    body = (b"0123456" * size)[:size]
    client = serve(echo).connect(post(size, body))
    assert seen(client)["body"] == body.decode()

    chunk = b"%x\r\n%s\r\n" % (size, body) if size else b""
    client.sendall(request("/", "Transfer-Encoding: chunked", method="POST", body=chunk + b"0\r\n\r\n"))
    assert seen(client)["body"] == body.decode()


def test_an_answer_is_not_held_back_for_the_clients_acknowledgement(serve):
    site = serve(echo)
    seen(site.connect(request()))

    (ours,) = site.connections

    assert ours.transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_body_over_the_limit_is_refused_unread(serve):
    client = serve(echo).connect(post(MOST_BYTES + 1, b"", "Expect: 100-continue"))

    status, body = answer_to(client)

    assert (status, json.loads(body)["code"]) == (400, "request-too-large")
    assert is_closed(client)


def test_a_stalled_upload_gives_its_room_to_a_new_one(serve):
    site = serve(echo)
    bodies = site.front.bodies = Bodies(room=150_000)
    stalled = site.connect(post(100_001, b"x" * 100_000))
    wait_until(lambda: bodies._room == 50_000)

    assert len(seen(site.connect(post(100_000, b"y" * 100_000)))["body"]) == 100_000

    stalled.sendall(b"x")
    assert answer_to(stalled)[0] == 503
    wait_until(lambda: bodies._room == 150_000)


def test_what_is_no_sane_request_is_refused(serve):
    site = serve(echo)
    for data in (
        b"\x16\x03\x01 hello",
        request("/", *["A: b"] * 101),
        b"GET / HTTP/1.1\r\nA: " + b"b" * 65_536,
        b"CONNECT here:1 HTTP/1.1\r\n\r\n",
        post(4, b"0\r\n\r\n", "Transfer-Encoding: chunked"),
    ):
        assert answer_to(site.connect(data))[0] == 400, data[:40]


def test_an_offer_to_upgrade_costs_no_body(serve):
    offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA")
    client = serve(echo).connect(post(2, b"{}", *offer))
    assert seen(client)["body"] == "{}"

    client.sendall(request("/next", *offer))
    assert seen(client)["PATH_INFO"] == "/next"


def test_the_application_sees_the_request_as_it_was_sent(serve):
    headers = ["X-Forwarded-For: a", "X_Forwarded_For: forged", "X-Forwarded-For: b", "api_key: k"]
    headers += ["Cookie: a=1", "Cookie: b=2", "Transfer-Encoding: chunked", "api_key: l"]
    headers += ["Content-Type: text/csv"] * 2
    trailer = b"0\r\nX-Forwarded-For: forged\r\n\r\n"

    found = seen(serve(echo).connect(request("/ü/%C3%BC%FF?q=ü%20", *headers, method="POST", body=trailer)))

    assert found["PATH_INFO"].encode("latin-1") == "/ü/ü".encode() + b"\xff"
    assert found["QUERY_STRING"] == "q=%C3%BC%20"
    assert (found["HTTP_X_FORWARDED_FOR"], found["HTTP_API_KEY"]) == ("a,b", "k,l")
    assert found["CONTENT_TYPE"] == "text/csv"
    assert (found["HTTP_COOKIE"], found["REMOTE_ADDR"]) == ("a=1; b=2", "127.0.0.1")


def test_a_client_of_http_1_0_gets_no_chunks(serve):
    client = serve(echo).connect(b"GET /old HTTP/1.0\r\n\r\n")

    with client.makefile("rb") as answer:
        assert json.loads(answer.read().partition(b"\r\n\r\n")[2])["PATH_INFO"] == "/old"


def test_a_body_that_is_cut_off_never_reaches_the_application(serve):
    calls = []
    site = serve(lambda *arguments: calls.append(1) or echo(*arguments))
    clients = [site.connect(STALLS[place]) for place in ("in the body", "in a large body", "in a chunk")]
    wait_until(lambda: len(site.server.server_state.tasks) == len(clients))

    for client in clients:
        client.close()

    wait_until(lambda: not site.server.server_state.tasks)
    assert not calls


def test_a_stop_ends_the_requests_that_began_and_tells_the_others_that_nothing_was_done(serve, monkeypatch):
    monkeypatch.setattr(webserver, "_SECONDS_TO_BEGIN", 0)
    monkeypatch.setattr(webserver, "_SECONDS_TO_END", 600)
    gate, begun = threading.Event(), []
    site = serve(lambda *arguments: begun.append(1) or (gate.wait() and echo(*arguments)))
    clients = [site.connect(request(f"/{number}")) for number in range(CROWD)]
    try:
        wait_until(lambda: (site.front.gateway.waiting, len(begun)) == (CROWD, THREADS))
        site.server.stop()
        wait_until(lambda: site.front.gateway._is_closed)
    finally:
        gate.set()

    assert sorted(answer_to(client)[0] for client in clients) == [200] * THREADS + [503] * 2
    assert len(begun) == THREADS


def test_a_burst_at_one_path_leaves_threads_and_room_for_the_others(serve):
    gate = threading.Event()

    def gated(environ, start_response):
        if environ["PATH_INFO"] == "/burst":
            gate.wait()
        return echo(environ, start_response)

    site = serve(gated, most_waiting=16)
    burst = [site.connect(request("/burst")) for _ in range(14)]
    try:
        wait_until(lambda: site.front.gateway.waiting == 14)
        assert answer_to(site.connect(request("/burst")))[0] == 503
        assert seen(site.connect(request("/other")))
    finally:
        gate.set()

    assert all(map(seen, burst))


def test_while_the_database_holds_every_thread_the_probes_answer_and_the_queue_is_bounded(serve):
    thawed = threading.Event()
    site = serve(lambda *arguments: thawed.wait() and echo(*arguments), most_waiting=CROWD)
    site.front.readiness = readiness.Readiness(thawed.wait, seconds=0.05)
    stuck = [site.connect(request(f"/{number}")) for number in range(CROWD)]
    wait_until(lambda: site.front.gateway.waiting == CROWD)

    try:
        for _ in range(2):
            assert answer_to(site.connect(request("/healthz/ready"))) == (503, b"Unhealthy")
        assert answer_to(site.connect(request("/healthz/live"))) == (200, b"Healthy")
        assert json.loads(answer_to(site.connect(request()))[1])["code"] == "SERVER_BUSY"
    finally:
        thawed.set()

    assert all(map(seen, stuck))
    wait_until(lambda: answer_to(site.connect(request("/healthz/ready"))) == (200, b"Healthy"))


def test_a_database_that_refuses_is_not_ready(transactional_db):
    def outage(*_):
        raise OperationalError("gone")

    assert readiness.database_answers()
    with connection.execute_wrapper(outage):
        assert not readiness.database_answers()
