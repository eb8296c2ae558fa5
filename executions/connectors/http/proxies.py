"""Which proxy a call goes through."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_network
from typing import Literal

from executions.connectors.policy import folded, is_this_server, literal, split_port


@dataclass(frozen=True)
class Proxy:
    """`default` is the system's: HTTPS_PROXY, HTTP_PROXY and NO_PROXY, or on Windows the registry."""

    mode: Literal["default", "direct", "custom"] = "default"
    address: str = ""
    bypass: Sequence[str] = ()

    def address_for(self, scheme: str, host: str, port: int) -> str:
        """Empty for a direct call."""
        address = ""
        if self.mode == "custom" and not any(_matches(entry, host, port) for entry in self.bypass):
            address = self.address.strip()
        elif self.mode == "default" and not is_this_server(host):
            from urllib.request import getproxies, proxy_bypass

            system = getproxies()
            address = system.get(scheme) or system.get("all", "")
            if address and proxy_bypass(f"{host}:{port}"):
                return ""
        return f"http://{address}" if address and "://" not in address else address


def _matches(entry: str, host: str, port: int) -> bool:
    """An entry is a domain with all below it, a pattern with `*`, an address or a range."""
    pattern, only_port = split_port(entry.strip())
    if only_port not in (None, port):
        return False
    if address := literal(host):
        with suppress(ValueError):
            return address in ip_network(pattern, strict=False)
    return fnmatchcase(folded(host), pattern) or f".{folded(host)}".endswith(f".{pattern.lstrip('.')}")
