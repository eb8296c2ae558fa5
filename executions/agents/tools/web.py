"""The tool http_request, which only reads."""

from pydantic import Field

from executions.agents.tools.contract import Arguments, Refused, Tool, ToolFailed, make_tool
from executions.connectors.errors import OutboundError
from executions.connectors.http.client import send
from executions.connectors.http.messages import READING_METHODS, Request, parse_url
from executions.connectors.stopping import StopToken
from workflows.definition.problems import shorten
from workflows.definition.text import NotText

_SECONDS = 30
_SHOWN_HEADERS = ("content-type", "content-length", "last-modified", "location")


class Fetching(Arguments):
    """Reads a URL, from the NodePilot server. It sends no body and follows no redirect."""

    url: str = Field(max_length=8192)
    method: str = Field(default="GET", description="GET or HEAD.")


def http_tool(allowed_hosts: list[str]) -> Tool:
    def fetch(given: Fetching, stop: StopToken) -> str:
        if (method := given.method.upper()) not in READING_METHODS:
            raise Refused(f"only GET and HEAD are allowed, not {shorten(method)}.")
        try:
            url = parse_url(given.url)
            if allowed_hosts and url.host.lower().removesuffix(".") not in allowed_hosts:
                raise Refused(f"the host '{url.host}' is not among this tool's allowedHosts.")
            if url.userinfo:
                raise Refused("a URL must not hold a user name or password.")
            reply = send(Request(method, given.url), seconds=_SECONDS, stop=stop, most_redirects=0)
        except OutboundError as error:
            raise (Refused if error.cause == "invalid" else ToolFailed)(str(error)) from None
        headers = [f"{name}: {reply.headers[name]}" for name in _SHOWN_HEADERS if name in reply.headers]
        try:
            body = reply.text()
        except NotText as error:
            body = f"The body {error}."
        return "\n".join([f"HTTP {reply.status}", *headers, "", body])

    reach = f"Allowed hosts: {', '.join(allowed_hosts)}" if allowed_hosts else ""
    return make_tool("http_request", Fetching, fetch, reach)
