"""The hosts that a credential may be sent to when a run's data names them."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from django.core.exceptions import ValidationError

from workflows.definition.problems import shorten

_NAME = re.compile(r"[a-z0-9_*-]{1,63}(\.[a-z0-9_*-]{1,63})*")


def patterns_in(text: str) -> list[str]:
    """A final dot is dropped, but not that of `*.`, which lacks its domain and must not become `*`."""
    return [re.sub(r"(?<!\*)\.\Z", "", each) for each in re.findall(r"[^\s,;]+", text.lower())]


def validate_patterns(text: str) -> None:
    for pattern in patterns_in(text):
        with suppress(ValueError):
            ip_network(pattern, strict=False)
            continue
        if not _NAME.fullmatch(pattern):
            raise ValidationError(
                f"'{shorten(pattern)}' is no host pattern. Write a name, *.corp.example or 10.0.0.0/8, "
                "without a scheme, port or path."
            )
        if "." in pattern and "*" in pattern.rpartition(".")[2]:
            raise ValidationError(
                f"'{shorten(pattern)}' would match names in anybody's domain. "
                "End it with a domain, or write a range such as 10.0.0.0/24."
            )


def matches(pattern: str, host: str) -> bool:
    """A star stays within one label, so `web*` is not `web.other.example`. A leading `*.` takes any depth."""
    host = host.strip("[]").removesuffix(".").lower()
    if pattern == "*":
        return True
    with suppress(ValueError):
        return ip_address(host) in ip_network(pattern, strict=False)
    wanted, labels = pattern.split("."), host.split(".")
    if wanted[0] == "*":
        labels = labels[-len(wanted) :]
    return len(labels) == len(wanted) and all(map(fnmatchcase, labels, wanted))
