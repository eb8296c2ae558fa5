"""One HTTP request and its answer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from ipaddress import ip_address

import httpcore2
import httpx2
from django.conf import settings

from executions.connectors import policy
from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.http.channels import IDLE_SECONDS, Channel, Route, channel_for
from executions.connectors.http.messages import Reply, Request, origin_of
from executions.connectors.sockets import describe, resolve
from executions.connectors.spool import Spool

# A server that closes an idle connection just as we write leaves the outcome unknown. None does so this soon.
_IDLE_SECONDS_BEFORE_A_WRITE = 1.0
_BROKEN = (OSError, httpcore2.NetworkError, httpcore2.RemoteProtocolError)


class _Body(httpx2.SyncByteStream):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)


class Exchange:
    def __init__(
        self,
        request: Request,
        deadline: Deadline,
        most_bytes: int,
        before_sending: Callable[[], None],
        make_room: Callable[[int], None],
    ) -> None:
        self._request = request
        self._deadline = deadline
        self._most_bytes = most_bytes
        self._before_sending = before_sending
        self._make_room = make_room
        self._was_sent = False
        scheme, self._host, port = origin_of(request.parsed_url)
        proxy = request.proxy.address_for(scheme, self._host, port)
        is_trusted = request.proxy.mode == "default" if proxy else request.is_trusted
        self._route = Route(scheme, self._host, port, proxy, is_trusted, settings.NODEPILOT_CA_FILE)

    def reply(self) -> Reply:
        try:
            if self._route.proxy:
                self._check_target()
            with closing(Spool()) as body:
                status, headers = self._on_a_live_connection(body)
                # Only now: a server may hang up on a client that stops reading, and a connection that
                # was put back after this wait would pass for fresh.
                self._make_room(body.size)
                return Reply(self._request, status, headers, body.read())
        except httpcore2.ProxyError as error:
            raise OutboundError(f"The proxy refused to reach {self._host}: {error}.", "unreachable") from None
        except httpx2.DecodingError as error:
            message = f"The answer of {self._host} cannot be unpacked ({error})."
            raise OutboundError(message, "rejected", was_sent=True) from None
        except TimeoutError:
            message = f"{self._host} did not answer in time."
            raise OutboundError(message, "timeout", was_sent=self._was_sent) from None
        except _BROKEN as error:
            self._deadline.stop.check()
            message = f"The connection to {self._host} was lost ({describe(error).rstrip('.')})."
            raise OutboundError(message, "lost", was_sent=self._was_sent) from None

    def _check_target(self) -> None:
        """The proxy resolves the name itself, so nothing can be pinned, and every address must pass."""
        addresses = [ip_address("127.0.0.1")] if policy.is_this_server(self._host) else []
        with suppress(OutboundError):  # Behind a proxy, outside names often do not resolve.
            addresses = addresses or resolve(self._host, self._deadline)
        for address in addresses:
            policy.permitted(self._host, self._route.port, [address])

    def _on_a_live_connection(self, body: Spool) -> tuple[int, dict[str, str]]:
        reads = self._request.reads_only
        idle_seconds = IDLE_SECONDS if reads else _IDLE_SECONDS_BEFORE_A_WRITE
        with channel_for(self._route, self._deadline, idle_seconds) as channel:
            was_open = channel.is_open
            try:
                return self._over(channel, body)
            except _BROKEN:
                if not (reads and was_open) or channel.has_heard or self._deadline.is_over:
                    raise
                channel.close()
        # The server had closed the kept connection.
        with channel_for(self._route, self._deadline, 0) as channel:
            return self._over(channel, body)

    def _over(self, channel: Channel, body: Spool) -> tuple[int, dict[str, str]]:
        request = self._request
        url = request.parsed_url
        target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        sent = httpcore2.Request(
            request.method.upper(), target, headers=request.wire_headers(), content=request.body
        )
        with closing(channel.send(sent, self._announce)) as answer:
            headers, chunks = httpx2.Headers(answer.headers), answer.iter_stream()
            if "content-encoding" in headers:
                chunks = httpx2.Response(answer.status, headers=headers, stream=_Body(chunks)).iter_bytes()
            for chunk in chunks:
                if body.size + len(chunk) > self._most_bytes:
                    limit = f"{self._most_bytes / 2**20:g} MiB"
                    message = f"The answer (HTTP {answer.status}) is over the limit of {limit}."
                    raise OutboundError(message, "invalid", was_sent=True)
                body.write(chunk)
        # A body without a length ends when the connection does, so a cut one looks whole.
        self._deadline.stop.check()
        return answer.status, dict(headers.items())

    def _announce(self) -> None:
        self._before_sending()
        self._was_sent = True
