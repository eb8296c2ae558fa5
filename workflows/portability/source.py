"""A client for the API of another NodePilot."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from nodepilot.core import trust
from nodepilot.core.errors import Refusal
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import MIB, read_json
from workflows.definition.slots import as_guid
from workflows.definition.text import NotText, decode
from workflows.definition.values import Json, parse_or_missing, to_text
from workflows.portability.bundle import MOST_FILE_BYTES

_TIMEOUT_SECONDS = 60


class Denied(Refusal):
    """The other instance does not have it, or does not show it to this account."""


class _Trusting(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__()
        try:
            # Its own, because requests adds the authorities of certifi or REQUESTS_CA_BUNDLE to it.
            self._context = trust.new_context()
        except OSError as error:
            raise Refusal(f"NODEPILOT_CA_FILE cannot be read: {error.strerror}.") from None

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}


class Source:
    """The other instance's API. Apart from signing in and out, it is only read."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_usable = False
        if not is_usable or "@" in parts.netloc:
            raise Refusal("The address must look like https://host:port, with no user or password in it.")
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/api')}"
        is_local = _is_loopback(parts.hostname or "")
        self.is_exposed = parts.scheme == "http" and not is_local
        self._token = ""
        self._session = requests.Session()
        if parts.scheme == "https":
            self._session.mount("https://", _Trusting())
        self._session.trust_env = not is_local
        # As `auth`, or an entry in .netrc would replace the header.
        self._session.auth = self._authorize

    @contextmanager
    def signed_in(self, *, token: str = "", username: str = "", password: str = "") -> Iterator[None]:
        with self._session:
            if not token:
                headers = {"X-Auth-Token-Response": "true"}
                body = {"username": username, "password": password}
                answer = self._request("POST", "/auth/login", json=body, headers=headers)
                token = to_text(answer.get("token")) if isinstance(answer, dict) else ""
            if not (token and token.isascii() and token.isprintable()):
                raise Refusal(f"There is no usable token for {self.url}.")
            self._token = token
            try:
                yield
            finally:
                if username:
                    with suppress(Refusal):
                        self._request("POST", "/auth/logout")

    def get(self, path: str) -> Json:
        return self._request("GET", path)

    def rows(self, path: str) -> dict[str, dict[str, Json]]:
        """A list's objects by id."""
        answer = self.get(path)
        if not isinstance(answer, list):
            raise Refusal(f"{self.url}/api{path} is not a list. Is this a NodePilot?")
        return {guid: row for row in answer if isinstance(row, dict) and (guid := as_guid(row.get("id")))}

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _request(self, method: str, path: str, **options: Any) -> Json:
        url, content = f"{self.url}/api{path}", bytearray()
        try:
            # A redirect could lead the password to another host.
            with self._session.request(
                method, url, allow_redirects=False, stream=True, timeout=_TIMEOUT_SECONDS, **options
            ) as response:
                for chunk in response.iter_content(MIB):
                    content += chunk
                    if len(content) > MOST_FILE_BYTES:
                        raise Refusal(
                            f"The answer of {url} is over the limit of {MOST_FILE_BYTES // MIB} MiB."
                        )
        except requests.exceptions.SSLError as error:
            advice = "NODEPILOT_CA_FILE can name a PEM file with your own authority."
            raise Refusal(
                f"There is no trusted connection to {self.url}: {_cause(error)}. {advice}"
            ) from None
        except requests.RequestException as error:
            raise Refusal(f"{url} cannot be read: {_cause(error)}.") from None
        status = response.status_code
        if response.is_redirect:
            raise Refusal(f"{url} redirects to {shorten(response.headers['Location'])}. Give that address.")
        if status == 401:
            raise Refusal(
                f"{self.url} does not accept the {'token' if self._token else 'user and password'}."
            )
        if status >= 300:
            problem = None
            with suppress(NotText):
                problem = parse_or_missing(decode(bytes(content)))
            detail = to_text(problem.get("detail")) if isinstance(problem, dict) else ""
            refusal = Denied if status in (403, 404) else Refusal
            raise refusal(f"{url} answered {status}: {shorten(detail or response.reason, 300)}")
        try:
            return None if status == 204 else read_json(bytes(content))
        except BrokenDefinition as error:
            raise Refusal(f"{url} did not answer with JSON. Is this a NodePilot? {error}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _cause(error: BaseException) -> str:
    """The innermost error says it best."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return shorten(getattr(error, "strerror", None) or error, 300)
