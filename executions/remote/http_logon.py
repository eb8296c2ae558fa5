"""Sends a stored credential with a request."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.db.models import Q

from executions.activities.contract import StepContext
from executions.activities.data.rest.config import RestConfig
from executions.activities.failures import PermanentError
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import Reply, Request, basic, origin_of
from executions.connectors.policy import folded
from executions.remote import guard
from executions.remote.targets import find_credential
from workflows.definition.data_hosts import before_data
from workflows.definition.problems import shorten
from workflows.definition.templates import joined, pieces
from workflows.definition.values import Json, to_text
from workflows.models import Credential, Machine
from workflows.uses import Use

_HOST_HEADER = re.compile(r'(?:^|")host"?\s*:\s*"?([^\s"]+)', re.IGNORECASE)


class Logon:
    """Fails the step unless the run may use the credential, and the credential may go to that host."""

    def __init__(self, config: RestConfig, request: Request, step: StepContext) -> None:
        written = config.credential_id.strip()
        if not written:
            raise PermanentError("The step's credential expanded to nothing.")
        self._config, self._step, self._origin = config, step, origin_of(request.url)
        self._credential, hosts = step.query(lambda: _find(written))
        step.require_right(Use(self._credential), written)
        if self._credential.is_restricted:
            for host in _hosts_that_see(request):
                if folded(host) not in hosts:
                    raise PermanentError(
                        f"The credential '{self._credential}' is tied to other machines, "
                        f"so it is not sent to '{shorten(host)}'."
                    )
        else:
            _refuse_hosts_from_data(self._credential, request, step)
        guard.require_usable(self._credential)
        self.request = self._signed(request, self._credential)
        self.was_denied = False

    def send(self, request: Request, send: Callable[[Request], Reply]) -> Reply:
        """A password goes through the lockout guard. A token has no account to lock."""
        if self._config.authentication == "bearer":
            return send(request)
        permit = guard.wait_for_permit(self._credential, self._step)
        verdict = partial(guard.give_up, permit)
        try:
            reply = send(self._signed(request, permit.credential))
            if reply.status == 401 and "Authorization" in reply.request.headers:
                self.was_denied = not self._config.accepts(401)
                verdict = partial(guard.denied, permit, self._origin[1]) if self.was_denied else verdict
            elif reply.status < 500:
                verdict = partial(guard.logged_on, permit)
            return reply
        finally:
            self._step.query(verdict)

    @property
    def denial(self) -> str:
        return guard.hold_notice(self._credential)

    def _signed(self, request: Request, credential: Credential) -> Request:
        password = guard.password_of(credential)
        self._step.hide(password)
        is_token = self._config.authentication == "bearer"
        value = f"Bearer {password.strip()}" if is_token else basic(credential.account, password)
        others = {name: text for name, text in request.headers.items() if name.lower() != "authorization"}
        return replace(request, headers=others | {"Authorization": value})


def _find(written: str) -> tuple[Credential, set[str]]:
    credential = find_credential(written)
    tied = credential.machines.values_list("hostname", flat=True) if credential.is_restricted else ()
    return credential, set(map(folded, tied))


def _refuse_hosts_from_data(credential: Credential, request: Request, step: StepContext) -> None:
    """Only the first request needs this, since a redirect or a next page at another origin gets no header."""
    for host in set(map(folded, _hosts_that_see(request))) - _written_hosts(step):
        machines = Machine.objects.filter(Q(hostname__iexact=host) | Q(hostname__iexact=f"{host}."))
        if not (credential.fits_pattern(host) or step.query(machines.exists)):
            raise PermanentError(credential.refusal_of_data_host(shorten(host)))


def _written_hosts(step: StepContext) -> set[str]:
    """Those that the settings name before any of the run's data is put in."""

    def fixed(written: Json) -> str:
        text = before_data(to_text(written), step.graph)
        return joined(pieces(text, step.placeholders(text))).strip()

    config = step.node.config
    headers = config.get("headers")
    if isinstance(headers, dict):
        named = [fixed(value) for name, value in headers.items() if name.strip().lower() == "host"]
    else:
        named = [host for line in to_text(headers).split("\n") for host in _HOST_HEADER.findall(fixed(line))]
    hosts = set()
    for url in (fixed(config.get("url")), fixed(config.get("proxyAddress")), *named):
        with suppress(OutboundError):
            hosts.add(folded(origin_of(url if "://" in url else f"http://{url}")[1]))
    return hosts


def _hosts_that_see(request: Request) -> list[str]:
    """A front server routes by the Host header, and a proxy reads all that is not encrypted."""
    scheme, host, port = origin_of(request.url)
    named = [value.strip() for name, value in request.headers.items() if name.lower() == "host"]
    others = [f"http://{value}" for value in named]
    if scheme == "http" and request.proxy.mode == "custom":
        others.append(request.proxy.address_for(scheme, host, port))
    return [host, *(origin_of(url)[1] for url in others if url)]
