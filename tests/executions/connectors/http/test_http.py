import gzip
import threading

import pytest

from executions.connectors.errors import OutboundError
from executions.connectors.http import exchange
from executions.connectors.http.client import send
from executions.connectors.http.messages import Proxy, Request
from executions.connectors.stopping import Stopped, StopToken
from tests.support.http import HANG, HANG_UP, Answer, HttpServer

SECRETS = {"Authorization": "Bearer abc", "X-Key": "k", "Accept": "text/csv"}


@pytest.fixture
def server():
    with HttpServer() as made:
        yield made


def failure(request, **options):
    with pytest.raises(OutboundError) as caught:
        send(request, **options)
    return caught.value


def redirect(status, location):
    return Answer(status, headers={"Location": location})


def test_calls_to_one_host_share_a_connection(server):
    url = server.on("/a", "hello")

    replies = [send(Request("GET", url)) for _ in range(3)]

    assert [reply.text() for reply in replies] == ["hello"] * 3
    assert len({request.client_port for request in server.requests}) == 1


@pytest.mark.parametrize("size", [0, 1, 8000, 8192, 100_000])
def test_a_body_of_any_size_arrives_whole_after_one_announcement(server, size):
    url, announced = server.on("/", "fine"), []

    for _ in range(2):
        send(
            Request("post", url, body=b"x" * size),
            before_sending=lambda: announced.append(len(server.requests)),
        )

    seen = [(each.method, each.headers["Content-Length"], each.body) for each in server.requests]
    assert (seen, announced) == ([("POST", str(size), b"x" * size)] * 2, [0, 1])


@pytest.mark.parametrize(
    ("url", "given", "host"),
    [
        ("https://Example.test:443/a%20b", {}, b"example.test"),
        ("http://me:pw@bücher.test:81", {}, b"xn--bcher-kva.test:81"),
        ("http://[fd00::1%25eth0]:81", {}, b"[fd00::1]:81"),
        ("http://example.test", {"HOST": "other.test"}, b"other.test"),
    ],
)
def test_a_request_names_one_host_and_a_read_has_no_length(url, given, host):
    headers = [(name.lower(), value) for name, value in Request("GET", url, given).wire_headers()]

    assert [each for each in headers if each[0] in (b"host", b"content-length")] == [(b"host", host)]


def with_surplus(surplus):
    return Answer(200, b"one" + surplus, {"Content-Length": 3})


UNASKED = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstale"


@pytest.mark.parametrize("surplus", [UNASKED, b"\r\n"], ids=["an answer", "a line break"])
def test_what_follows_an_answer_is_not_taken_for_the_next_one(server, surplus):
    url, announced = server.on("/", with_surplus(surplus), "two"), []
    send(Request("GET", url))

    reply = send(Request("POST", url, body=b"x"), before_sending=lambda: announced.append(1))

    assert (reply.body, announced) == (b"two", [1])
    assert [each.method for each in server.requests] == ["GET", "POST"]


def test_a_write_that_has_left_is_not_sent_again_after_an_unasked_answer(server, monkeypatch):
    monkeypatch.setattr(exchange, "_IDLE_SECONDS_BEFORE_A_WRITE", 3600)
    url = server.on("/", with_surplus(UNASKED), "two")
    send(Request("GET", url))

    assert failure(Request("POST", url, body=b"x" * 10_000)).was_sent


def test_a_read_survives_a_kept_connection_that_the_server_closes(server):
    url = server.on("/a", "one", HANG_UP, "two", "three")

    assert [send(Request("GET", url)).text() for _ in range(2)] == ["one", "two"]
    server.drop_connections()
    assert send(Request("POST", url)).text() == "three"


def test_a_write_is_never_sent_twice(server):
    url = server.on("/a", "warm", HANG_UP)
    send(Request("GET", url))

    error = failure(Request("POST", url, body=b"x"))

    assert (error.cause, error.was_sent, len(server.requests)) == ("lost", True, 2)


def test_a_refused_connection_sent_nothing(closed_port):
    announced = []
    request = Request("POST", f"http://127.0.0.1:{closed_port}/")
    error = failure(request, before_sending=lambda: announced.append(1))

    assert (error.cause, error.was_sent, announced) == ("unreachable", False, [])


def test_nothing_is_sent_if_the_last_check_objects(server):
    def object_to_it():
        raise Stopped

    with pytest.raises(Stopped):
        send(Request("POST", server.url()), before_sending=object_to_it)

    assert send(Request("GET", server.url())).status == 404
    assert [request.method for request in server.requests] == ["GET"]


def test_a_timeout_and_a_stop_end_the_call(server):
    stop = StopToken()
    url = server.on("/slow", HANG, lambda request: threading.Thread(target=stop.request).start() or HANG)

    assert failure(Request("POST", url), seconds=0.5).cause == "timeout"
    assert server.abandoned.wait(30)
    with pytest.raises(Stopped):
        send(Request("POST", url), seconds=None, stop=stop)


def test_a_kept_connection_is_no_way_round_the_certificate_s_name(trusted_tls):
    with HttpServer(trusted_tls) as server:
        assert send(Request("GET", server.on("/", "fine"))).text() == "fine"

        error = failure(Request("GET", server.url(host="localhost")))

    assert "certificate of localhost was not accepted" in str(error)


def test_an_unknown_authority_is_refused(certificates):
    with HttpServer(certificates.context) as server:
        assert "NODEPILOT_CA_FILE" in str(failure(Request("GET", server.url())))


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", b""), (307, "POST", b"x")])
def test_a_redirect_within_the_origin_keeps_the_headers(server, status, method, body):
    server.on("/new", "there")

    reply = send(Request("POST", server.on("/old", redirect(status, "new")), SECRETS, b"x"))

    last = server.requests[-1]
    assert (reply.text(), last.method, last.body, last.headers["X-Key"]) == ("there", method, body, "k")


def test_another_origin_gets_no_body_and_no_secrets(server):
    with HttpServer() as other:
        url = server.on("/old", redirect(307, other.url("/new"))).replace("//", "//me:pw@")
        error = failure(Request("POST", url, SECRETS, b"x"))
        send(Request("GET", url, SECRETS))

    (got,) = other.requests
    assert "another origin" in str(error)
    assert (got.body, got.headers["Authorization"], got.headers["X-Key"]) == (b"", None, None)
    assert got.headers["Accept"] == "text/csv"


def test_the_policy_is_asked_again_after_a_redirect(server, settings):
    settings.NODEPILOT_HTTP_ALLOW = [f"127.0.0.1:{server.port}"]
    with HttpServer() as other:
        error = failure(Request("POST", server.on("/old", redirect(303, other.url()))))

    assert "blocked" in str(error)
    assert (other.requests, error.was_sent) == ([], True)


def test_redirects_are_limited(server):
    url = server.on("/loop", redirect(302, "/loop"))

    assert "more than 5 redirects" in str(failure(Request("GET", url)))
    assert len(server.requests) == 6
    assert send(Request("GET", url), most_redirects=0).status == 302


def test_the_size_limit_counts_unpacked_bytes(server):
    url = server.on("/big", Answer(200, gzip.compress(bytes(2**21)), {"Content-Encoding": "gzip"}))

    assert "over the limit of 1 MiB" in str(failure(Request("GET", url), most_bytes=2**20))
    assert len(send(Request("GET", url)).body) == 2**21


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        ("Grüße".encode(each), name)
        for each, name in [("utf-8-sig", ""), ("utf-16", ""), ("cp1252", "Windows-1252")]
    ],
)
def test_text_is_decoded_as_the_server_says(server, body, charset):
    url = server.on("/", Answer(200, body, {"Content-Type": f"text/plain; charset={charset}"}))

    assert send(Request("GET", url)).text() == "Grüße"


def test_bad_requests_are_refused_before_anything_is_sent(server):
    requests = [
        Request("GET", server.url(), {"X-A": "1\r\nX-B: 2"}),
        Request("GET", server.url(), {"X A": "1"}),
        Request("GET /x", server.url()),
        Request("GET", server.url("/a\nb")),
        Request("GET", "file:///notes.txt"),
        Request("GET", "no-scheme"),
        Request("GET", server.url(), proxy=Proxy("custom", "socks5://proxy.test")),
    ]

    assert [failure(request).cause for request in requests] == ["invalid"] * len(requests)
    assert server.requests == []


def test_calls_go_through_a_custom_proxy(server, trusted_tls):
    with HttpServer(trusted_tls) as secure, HttpServer(tunnel_to=secure) as proxy:
        through = Proxy("custom", f"me:pw@127.0.0.1:{proxy.port}")
        proxy.on("/plain", "from the proxy")

        assert send(Request("GET", server.url("/plain"), proxy=through)).text() == "from the proxy"
        assert send(Request("GET", secure.on("/", "tunnelled"), SECRETS, proxy=through)).text() == "tunnelled"

    plain, tunnel = proxy.requests
    assert (plain.target, plain.headers["Proxy-Authorization"]) == (server.url("/plain"), "Basic bWU6cHc=")
    assert (tunnel.method, tunnel.headers["Authorization"]) == ("CONNECT", None)


def test_a_proxy_is_no_way_round_the_policy(server, settings):
    with HttpServer() as proxy:
        settings.NODEPILOT_HTTP_ALLOW = [f"127.0.0.1:{proxy.port}"]

        assert "blocked" in str(failure(Request("GET", server.url(), proxy=Proxy("custom", proxy.url()))))
        assert proxy.requests == []
