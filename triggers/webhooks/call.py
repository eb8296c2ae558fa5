"""One request to /api/webhooks/, free of the web framework."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    method: str
    full_path: str
    """Unescaped, from the first slash."""
    workflow: str
    """Its name or id."""
    path: str
    """What follows the workflow, without the slashes around it."""
    query: str
    """As on the wire."""
    headers: Mapping[str, str]
    """Found in any case. As in WSGI, each character of a value stands for one byte."""
    body: bytes
    address: str

    def header(self, name: str) -> str:
        return self.headers.get(name, "").strip(" \t")


class Refused(Exception):
    """The caller gets a plain 404. The message is for the workflow's editors, and quotes no secret."""
