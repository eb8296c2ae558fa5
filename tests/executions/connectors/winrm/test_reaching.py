"""DNS, the port and TLS, each told apart and none costing a logon."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from executions.connectors.stopping import Stopped, StopToken
from executions.connectors.transport import Account, Endpoint, TransportError
from executions.connectors.winrm import listener
from executions.connectors.winrm.listener import reach, url_of
from executions.connectors.winrm.session import WinRmSession


def log_on(target, stop):
    with WinRmSession(target, Account("someone", "secret"), stop) as session:
        session.log_on()


both_ways = pytest.mark.parametrize("attempt", [reach, log_on])


def failure(attempt, target):
    with pytest.raises(TransportError) as raised:
        attempt(target, StopToken())
    return raised.value


@pytest.fixture
def silent():
    """A port that takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        yield Endpoint(*port.getsockname(), use_tls=False)


@pytest.fixture
def stuck_resolver(monkeypatch):
    """Call it with what should happen while a name is being resolved."""
    released = threading.Event()

    def install(meanwhile):
        def resolve(*args, **kwargs):
            meanwhile()
            released.wait()
            return []

        monkeypatch.setattr(socket, "getaddrinfo", resolve)

    yield install
    released.set()


@pytest.mark.parametrize("tls", [False, True])
def test_reaching_a_listener_tries_no_logon(serve, tls):
    client = serve(tls=tls)

    reach(client.endpoint(), client.stop)

    assert (client.server.logons, client.server.failed_logons) == (0, 0)


@both_ways
def test_an_unknown_name_is_a_dns_error(monkeypatch, attempt):
    def resolve(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)

    error = failure(attempt, Endpoint("nowhere.invalid", 5985, False))

    assert (error.stage, error.permanent) == ("dns", False)
    assert "nowhere.invalid" in str(error)


@pytest.mark.parametrize("name", ["", "a b", "user@127.0.0.1", "127.0.0.1/x", "127.0.0.1\0"])
def test_what_is_no_host_name_is_refused_for_good(monkeypatch, name):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: [])

    error = failure(reach, Endpoint(name, 5985, False))

    assert (error.stage, error.permanent) == ("dns", True)


def test_a_resolver_that_hangs_is_given_up_on(monkeypatch, stuck_resolver):
    monkeypatch.setattr(listener, "REACH_SECONDS", 0.2)
    stuck_resolver(lambda: None)

    assert failure(reach, Endpoint("slow.invalid", 5985, False)).stage == "dns"


@both_ways
def test_a_stop_does_not_wait_for_the_resolver(stuck_resolver, attempt):
    stop = StopToken()
    stuck_resolver(stop.request)

    with pytest.raises(Stopped):
        attempt(Endpoint("slow.invalid", 5985, False), stop)


@both_ways
def test_a_closed_port_is_a_port_error(attempt, closed_port):
    error = failure(attempt, Endpoint("127.0.0.1", closed_port, use_tls=False))

    assert (error.stage, error.permanent) == ("port", False)
    assert "refused" in str(error)


def test_the_next_address_is_tried_when_one_is_dead(monkeypatch, client, server):
    targets = [("127.0.0.2", 0), ("127.0.0.1", 0)]  # The server listens only on the second.
    addresses = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", target) for target in targets]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: addresses)
    with client.session(hostname="two.invalid") as session:
        session.log_on()

    assert server.logons == 1


def test_an_open_port_that_stays_silent_is_a_port_error(monkeypatch, silent):
    monkeypatch.setattr(listener, "REACH_SECONDS", 0.2)

    error = failure(reach, silent)

    assert error.stage == "port"
    assert "no answer in time" in str(error)


@both_ways
def test_another_web_server_is_not_taken_for_winrm(attempt):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        error = failure(attempt, Endpoint(*other.server_address, use_tls=False))

    assert error.stage == "port"
    assert "WinRM does not answer there (HTTP 501)" in str(error)


@both_ways
def test_a_method_that_the_host_does_not_offer_is_no_denied_logon(client, server, attempt):
    server.schemes = ("Kerberos",)

    error = failure(attempt, client.endpoint())

    assert (error.stage, error.permanent, error.logon_denied, server.failed_logons) == (
        "setup",
        True,
        False,
        0,
    )


@both_ways
@pytest.mark.parametrize("trusted", ["the system's", "another CA"])
def test_a_certificate_of_an_unknown_ca_is_refused(serve, attempt, trusted):
    client = serve(tls=True)
    ca_pem = serve().server.ca_pem if trusted == "another CA" else ""

    error = failure(attempt, client.endpoint(ca_pem=ca_pem))

    assert (error.stage, error.permanent, client.server.failed_logons) == ("tls", True, 0)


def test_the_servers_ca_file_serves_a_machine_without_a_ca_of_its_own(serve, settings, tmp_path):
    client, other = serve(tls=True), serve(tls=True)
    (tmp_path / "ca.pem").write_text(client.endpoint().ca_pem)
    settings.NODEPILOT_CA_FILE = str(tmp_path / "ca.pem")

    reach(client.endpoint(ca_pem=""), StopToken())

    assert failure(reach, client.endpoint(ca_pem=other.endpoint().ca_pem)).permanent


@both_ways
def test_a_certificate_for_another_name_is_refused(serve, attempt):
    error = failure(attempt, serve(tls=True, certificate_names=["other.invalid"]).endpoint())

    assert (error.stage, error.permanent) == ("tls", True)
    assert "mismatch" in str(error)


def test_the_certificate_check_can_be_turned_off(serve):
    client = serve(tls=True, certificate_names=["other.invalid"])

    with client.session(ca_pem="", check_certificate=False) as session:
        session.log_on()

    assert client.server.logons == 1


def test_a_ca_that_is_no_certificate_says_so(serve):
    error = failure(reach, serve(tls=True).endpoint(ca_pem="Grüße"))

    assert (error.stage, error.permanent) == ("tls", True)
    assert "PEM" in str(error)


def test_tls_to_a_plain_listener_is_a_tls_error(monkeypatch, client):
    monkeypatch.setattr(listener, "REACH_SECONDS", 1)

    assert failure(reach, client.endpoint(use_tls=True)).stage == "tls"


def test_plain_http_to_a_tls_listener_is_a_port_error(serve):
    assert failure(reach, serve(tls=True).endpoint(use_tls=False)).stage == "port"


@pytest.mark.parametrize("name", ["::1", "[::1]"])
def test_an_ipv6_address_is_bracketed_in_the_url(name):
    assert url_of(Endpoint(name, 5986, True)) == "https://[::1]:5986/wsman"


@pytest.mark.parametrize("tls", [False, True])
def test_proxies_and_cas_in_the_environment_are_ignored(monkeypatch, serve, tmp_path, tls):
    client, proxy = serve(tls=tls), serve().server
    proxy.wire = []
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))

    reach(client.endpoint(), client.stop)
    with client.session() as session:
        session.log_on()

    assert (client.server.logons, proxy.wire) == (1, [])
