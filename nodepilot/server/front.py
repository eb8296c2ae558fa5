"""The ASGI application. It answers probes and overload itself, and hands whole requests to Django."""

import json
import logging
import uuid
from http import HTTPStatus
from wsgiref.types import WSGIApplication

from uvicorn._types import ASGIReceiveCallable, ASGISendCallable, HTTPScope

from nodepilot.server.bodies import MOST_BYTES, Bodies, ClientGone, NoRoom, TooLarge
from nodepilot.server.gateway import Gateway
from nodepilot.server.readiness import Readiness

logger = logging.getLogger(__name__)

_LIVE, _READY = "/healthz/live", "/healthz/ready"
_TOO_LARGE = f"The request body is over the limit of {MOST_BYTES // 1024**2} MiB."
_BUSY = "The web server is too busy or is stopping, so nothing was done. Try again in a moment."


class Front:
    def __init__(self, application: WSGIApplication, most_waiting: int) -> None:
        self.bodies, self.gateway, self.readiness = Bodies(), Gateway(application, most_waiting), Readiness()

    async def __call__(self, scope: HTTPScope, receive: ASGIReceiveCallable, send: ASGISendCallable) -> None:
        if scope["path"] in (_LIVE, _READY) and scope["method"] in ("GET", "HEAD"):
            # They are anonymous, so they tell nothing else.
            is_well = scope["path"] == _LIVE or await self.readiness.is_ready()
            await _reply(send, *((200, b"Healthy") if is_well else (503, b"Unhealthy")), b"text/plain")
            return
        try:
            if int(dict(scope["headers"]).get(b"content-length", 0)) > MOST_BYTES:
                raise TooLarge
            async with self.bodies.received(receive) as body:
                await self.gateway.answer(scope, body, receive, send)
        except TooLarge:
            await _refuse(scope, send, 400, _TOO_LARGE, "request-too-large")
        except NoRoom as error:
            cause = error.__cause__ or str(error) or "too many requests or large bodies are waiting"
            logger.warning("The web server turned a request away: %s.", cause)
            await _refuse(scope, send, 503, _BUSY, "SERVER_BUSY", (b"retry-after", b"5"))
        except ClientGone:
            pass


async def _refuse(
    scope: HTTPScope, send: ASGISendCallable, status: int, detail: str, code: str, *extra: tuple[bytes, bytes]
) -> None:
    problem = {"status": status, "title": HTTPStatus(status).phrase, "detail": detail}
    problem |= {"instance": scope["path"], "code": code, "traceId": uuid.uuid4().hex}
    # Other clients send the rest of the body, which is skipped. Closing on them could cost them the answer.
    if b"expect" in dict(scope["headers"]):
        extra += ((b"connection", b"close"),)
    await _reply(send, status, json.dumps(problem).encode(), b"application/problem+json", *extra)


async def _reply(
    send: ASGISendCallable, status: int, body: bytes, content_type: bytes, *extra: tuple[bytes, bytes]
) -> None:
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body)), *extra]
    headers += [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
