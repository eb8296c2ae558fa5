"""Which addresses HTTP calls may reach: private ones yes, loopback if listed, link-local never.

The check is made on the address that a name resolved to, and the connection goes to that very address.
"""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings

from executions.connectors.errors import OutboundError

Address = IPv4Address | IPv6Address

# Cloud metadata services that lie outside the link-local ranges.
_METADATA = {
    ip_address(each) for each in ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")
}
# The last 32 bits of these are an IPv4 address: mapped, translated, compatible and NAT64.
_CARRY_IPV4 = [ip_network(each) for each in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")]
_THIS_NETWORK = ip_network("0.0.0.0/8")
_WITH_PORT = re.compile(r"(\[.+\]|[^:]+):(\d+)")


def refusal(host: str, port: int, address: Address) -> str | None:
    """Why `host`, which resolved to `address`, may not be called. None if it may."""
    address = plain(address)
    if address.is_link_local or address in _METADATA:
        return "a link-local or cloud metadata address, which is never called"
    if address.is_unspecified or address.is_multicast or address in _THIS_NETWORK:
        return "not the address of a host"
    entries = settings.NODEPILOT_HTTP_ALLOW
    if address.is_loopback and not any(_covers(entry, host, port, address) for entry in entries):
        return "this server itself. To allow that, list it in NODEPILOT_HTTP_ALLOW"
    return None


def permitted(host: str, port: int, addresses: Iterable[Address]) -> list[Address]:
    """Those of a host's addresses that may be called. Raises OutboundError if that leaves none."""
    reasons = {address: refusal(host, port, address) for address in addresses}
    if usable := [address for address, reason in reasons.items() if reason is None]:
        return usable
    address, reason = next(iter(reasons.items()))
    shown = host if host == str(address) else f"{host} ({address})"
    raise OutboundError(f"The call is blocked: {shown} is {reason}.", "invalid")


def literal(host: str) -> Address | None:
    """The address that the text spells, also as 127.1, 0x7f000001 or 2130706433. None for a name."""
    host = host.strip("[]")
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def is_this_server(host: str) -> bool:
    """By its spelling alone."""
    address = literal(host)
    return plain(address).is_loopback if address else f".{folded(host)}".endswith(".localhost")


def plain(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if int(address) > 1 and any(address in network for network in _CARRY_IPV4):
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.sixtofour or IPv6Address(int(address))  # without a zone


def folded(host: str) -> str:
    return host.strip("[]").removesuffix(".").lower()


def split_port(entry: str) -> tuple[str, int | None]:
    match = _WITH_PORT.fullmatch(entry)
    return (folded(match[1]), int(match[2])) if match else (folded(entry), None)


def _covers(entry: str, host: str, port: int, address: Address) -> bool:
    """An entry is a name, an address or a range, and may have a port."""
    name, only_port = split_port(entry)
    if only_port not in (None, port):
        return False
    try:
        return address in ip_network(name, strict=False)
    except ValueError:
        return name == folded(host)
