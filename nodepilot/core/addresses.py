"""The address that a request counts against, for sign-in throttling and rate limits."""

import re
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest

UNKNOWN = "0.0.0.0"
# IIS and some load balancers add the client's port.
_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_address(request: HttpRequest) -> str:
    address = _forwarded(request) or _parse(request.META.get("REMOTE_ADDR", ""))
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped:
            return str(address.ipv4_mapped)
        # One subscriber has a whole /64 to take fresh addresses from.
        prefix = 64 if address.is_global else 128
        return str(IPv6Network((int(address), prefix), strict=False).network_address)
    return str(address or UNKNOWN)


def _forwarded(request: HttpRequest) -> IPv4Address | IPv6Address | None:
    """Each proxy appends the address that it saw. Whatever stands before those, the client wrote."""
    proxies = settings.NODEPILOT_TRUSTED_PROXIES
    hops = request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")
    return _parse(hops[-proxies]) if 0 < proxies <= len(hops) else None


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    text = text.strip()
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2]
    try:
        return ip_address(text)
    except ValueError:
        return None
