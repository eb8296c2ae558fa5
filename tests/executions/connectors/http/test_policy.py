"""Only the pure functions are asked here. Nothing is resolved and nothing is connected to."""

import pytest
from django.test import override_settings

from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import Proxy
from executions.connectors.policy import literal, permitted, refusal

EVERYTHING = ["0.0.0.0/0", "::/0"]


def reason(host, allowed=(), port=80, resolved=None):
    with override_settings(NODEPILOT_HTTP_ALLOW=allowed):
        return refusal(host, port, literal(resolved or host))


@pytest.mark.parametrize(
    "host", ["10.1.2.3", "192.168.0.9", "172.16.0.1", "fd12::1", "192.0.2.1", "::ffff:10.0.0.1"]
)
def test_private_and_public_addresses_are_allowed(host):
    assert reason(host) is None


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "127.9.9.9", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "[::1]"),
        *("::ffff:127.0.0.1", "::ffff:7f00:1", "::127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::1%1"),
    ],
)
def test_loopback_in_any_spelling_must_be_listed(host):
    assert "NODEPILOT_HTTP_ALLOW" in reason(host)
    assert reason(host, ["127.0.0.0/8", "::1"]) is None


@pytest.mark.parametrize(
    "host",
    [
        "169.254.7.7",
        "0xa9fe0707",
        "fe80::1",
        "fe80::1%eth0",
        "::ffff:169.254.7.7",
        "64:ff9b::a9fe:707",
        "fd00:ec2::254",
    ],
)
def test_link_local_is_refused_even_if_listed(host):
    assert "never" in reason(host, [host, *EVERYTHING])


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "::ffff:0.0.0.0", "0.1.2.3", "224.0.0.1"])
def test_what_is_no_host_is_refused(host):
    assert reason(host, EVERYTHING) == "not the address of a host"


def test_a_listed_name_allows_only_that_name_and_port():
    allowed = ["App.Internal:8080", "[::1]:9"]

    assert reason("app.internal.", allowed, 8080, resolved="127.0.0.1") is None
    assert reason("::1", allowed, 9) is None
    assert reason("app.internal", allowed, 8000, resolved="127.0.0.1")
    assert reason("other.internal", allowed, 8080, resolved="127.0.0.1")


def test_only_the_allowed_addresses_of_a_name_are_kept(settings):
    settings.NODEPILOT_HTTP_ALLOW = []
    local, private = literal("127.0.0.1"), literal("10.0.0.1")

    assert permitted("mixed.test", 80, [local, literal("fe80::1"), private]) == [private]
    with pytest.raises(OutboundError, match=r"blocked: local.test \(127.0.0.1\) is this server"):
        permitted("local.test", 80, [local])


def test_a_custom_proxy_is_bypassed_for_the_listed_hosts():
    proxy = Proxy("custom", "proxy.test:3128", [".corp.test", "app*", "10.0.0.0/8", "one.test:81"])

    direct = ["a.corp.test", "corp.test", "APP7", "10.2.3.4"]
    assert [proxy.address_for("http", host, 80) for host in direct] == [""] * 4
    proxied = ["notcorp.test", "11.0.0.1", "one.test"]
    assert [proxy.address_for("http", host, 80) for host in proxied] == ["http://proxy.test:3128"] * 3


def test_the_default_proxy_is_the_system_s(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://proxy.test:1")
    monkeypatch.setenv("no_proxy", "corp.test")

    assert Proxy().address_for("https", "a.test", 443) == "http://proxy.test:1"
    assert Proxy().address_for("https", "a.corp.test", 443) == ""
    assert Proxy().address_for("https", "localhost", 443) == ""
    assert Proxy("direct").address_for("https", "a.test", 443) == ""
