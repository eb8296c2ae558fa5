"""HTTP calls under the address policy: `send(Request("POST", url, headers, body), seconds=10)`."""

from collections.abc import Callable
from dataclasses import replace

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import TOKEN, Reply, Request, moved, parse_url
from executions.connectors.stopping import StopToken

MOST_REDIRECTS = 5
MOST_BYTES = 16 * 2**20


def send(
    request: Request,
    *,
    seconds: float | None = 30,
    stop: StopToken | None = None,
    most_bytes: int = MOST_BYTES,
    most_redirects: int = MOST_REDIRECTS,
    is_answer: Callable[[int], bool] = lambda status: False,
    before_sending: Callable[[], None] = lambda: None,
    make_room: Callable[[int], None] = lambda size: None,
) -> Reply:
    """Any status is a Reply; a redirect too, with `most_redirects=0`, if `is_answer` says so, or if it is
    a 301 or 302 to a write.

    Raises OutboundError or Stopped. `seconds` is for the whole call.
    `before_sending` runs once the connection stands. `make_room` is told an answer's size before that is
    brought into memory, and 0 before each request.
    """
    # The HTTP libraries take a while to import, and many processes never need them.
    from executions.connectors.http.exchange import Exchange

    if not TOKEN.fullmatch(request.method) or request.method.upper() == "CONNECT":
        raise OutboundError(f"{request.method[:60]!r} is not a method that can be sent.", "invalid")
    deadline, current = Deadline(seconds, stop), request
    try:
        for _ in range(most_redirects + 1):
            make_room(0)
            reply = Exchange(current, deadline, most_bytes, before_sending, make_room).reply()
            is_redirect = reply.status in (301, 302, 303, 307, 308) and "location" in reply.headers
            if (
                not (is_redirect and most_redirects)
                or is_answer(reply.status)
                or reply.is_write_sent_elsewhere
            ):
                return reply
            if reply.status <= 303 and current.method != "HEAD":
                current = replace(current, method="GET", body=None)
            following = moved(current, reply.headers["location"])
            if following.body != current.body:
                host = parse_url(following.url).netloc.decode()
                message = f"It was redirected to another origin ({host}), which must not get the body."
                raise OutboundError(message, "invalid")
            current = following
        raise OutboundError(f"There were more than {most_redirects} redirects.", "rejected")
    except OutboundError as error:
        # A server that answers a POST with "see there" has usually acted on it.
        error.was_sent |= current.method != request.method
        raise
