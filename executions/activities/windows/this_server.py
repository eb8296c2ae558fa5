"""Whether a host name leads back to the server."""

import ipaddress
import socket

import psutil


def is_this_server(hostname: str) -> bool:
    """Raises OSError if the name does not resolve."""
    own_name = socket.gethostname().lower()
    if hostname.lower().removesuffix(".") in (own_name, own_name.partition(".")[0]):
        return True
    own = {
        _address(each.address)
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }
    found = (_address(str(entry[4][0])) for entry in socket.getaddrinfo(hostname, None))
    return any(address.is_loopback or address.is_unspecified or address in own for address in found)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(text.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address
