"""How the AI steps reach a URL."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from executions.activities.contract import Failure, StepError
from executions.connectors import policy, wire
from executions.connectors.deadline import Patience
from executions.connectors.errors import OutboundError
from executions.connectors.stopping import StopToken
from workflows.definition.endpoint_urls import flaw_in_url


def direct_transport() -> httpx2.AsyncHTTPTransport:
    """A client that is given this ignores proxies in the environment."""
    with _as_step_error():
        return httpx2.AsyncHTTPTransport(verify=wire.tls_context())


def model_url(base_url: str) -> httpx2.URL:
    if flaw := flaw_in_url(base_url):
        raise StepError(f"The model's base URL {flaw}", Failure.PERMANENT)
    url = httpx2.URL(base_url)
    # People often paste the whole address.
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")


def permitted_addresses(base_url: str, stop: StopToken) -> list[str]:
    """Applies the address policy to a URL that a workflow's author chose."""
    url = model_url(base_url)
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    with _as_step_error():
        return [str(each) for each in policy.permitted(host, port, wire.resolve(host, Patience(None, stop)))]


@contextmanager
def _as_step_error() -> Iterator[None]:
    try:
        yield
    except OutboundError as error:
        raise StepError(
            str(error), Failure.PERMANENT if error.cause == "invalid" else Failure.TRANSIENT
        ) from None
