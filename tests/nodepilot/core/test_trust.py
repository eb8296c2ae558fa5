"""truststore also runs on Linux, so the way of Windows and macOS is tried too. tests/wine has more."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from executions.connectors.errors import OutboundError
from executions.connectors.http.client import send
from executions.connectors.http.messages import Request
from nodepilot.core import trust
from nodepilot.core.errors import Refusal
from tests.support.http import HttpServer
from tests.support.wsman.certificates import Certificates
from workflows.portability.source import Source


@pytest.fixture(params=[False, True], ids=["OpenSSL", "truststore"], autouse=True)
def _verifier(request, monkeypatch):
    monkeypatch.setattr(trust, "_SYSTEM_VERIFIES", request.param)


@pytest.fixture
def company(tmp_path):
    """A server whose authority lacks key usage and key identifiers, as many companies' do."""
    certificates = Certificates(["127.0.0.1"], tmp_path)
    (tmp_path / "ca.pem").write_text(certificates.ca_pem)
    with HttpServer(certificates.context) as server:
        server.ca_file = str(tmp_path / "ca.pem")
        server.on("*", {"ok": True})
        yield server


def shake_hands(context, port):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as plain:
        context.wrap_socket(plain, server_hostname="127.0.0.1").close()


def test_an_authority_that_python_3_13_refuses_by_default_is_trusted(company, settings, monkeypatch):
    strict = ssl.create_default_context(cafile=company.ca_file)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(strict, company.port)
    monkeypatch.setattr(ssl, "create_default_context", lambda *_, **__: strict)
    settings.NODEPILOT_CA_FILE = company.ca_file

    assert send(Request("GET", company.url())).status == 200
    assert Source(company.url()).get("/anything") == {"ok": True}


@pytest.mark.parametrize(("host", "is_known"), [("127.0.0.1", False), ("localhost", True)])
def test_an_unknown_authority_and_another_name_are_refused(company, settings, host, is_known):
    settings.NODEPILOT_CA_FILE = company.ca_file if is_known else ""

    with pytest.raises(OutboundError, match="was not accepted"):
        send(Request("GET", company.url(host=host)))
    with pytest.raises(Refusal, match="no trusted connection"):
        Source(company.url(host=host)).get("/anything")
    assert company.requests == []


def test_a_server_that_never_answers_the_handshake_holds_up_no_other(company, settings):
    settings.NODEPILOT_CA_FILE = company.ca_file
    with ThreadPoolExecutor() as threads, socket.create_server(("127.0.0.1", 0)) as silent:
        stuck = threads.submit(shake_hands, trust.context_for_a_connection(), silent.getsockname()[1])
        with silent.accept()[0] as caller:
            assert caller.recv(1)

            shake_hands(trust.context_for_a_connection(), company.port)

            assert not stuck.done()


def test_the_file_for_libpq_has_the_public_authorities_and_ours(company, settings):
    settings.NODEPILOT_CA_FILE = company.ca_file
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    (file := Path(company.ca_file).with_name("all.pem")).write_bytes(trust.authorities_as_pem())
    context.load_verify_locations(file)

    shake_hands(context, company.port)
    assert len(context.get_ca_certs()) > 1


def test_a_file_that_cannot_be_read_is_named(company, settings):
    settings.NODEPILOT_CA_FILE = company.ca_file + ".absent"

    with pytest.raises(OutboundError, match="NODEPILOT_CA_FILE cannot be read"):
        send(Request("GET", company.url()))
    with pytest.raises(Refusal, match="NODEPILOT_CA_FILE cannot be read"):
        Source(company.url())
