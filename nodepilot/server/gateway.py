"""Runs a WSGI application on a fixed pool of threads, none of which ever waits for a client.

The adapters of asgiref and uvicorn keep a thread until the client has read the whole answer.
"""

import asyncio
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import IO, Any
from urllib.parse import unquote_to_bytes
from weakref import WeakValueDictionary
from wsgiref.types import WSGIApplication, WSGIEnvironment

from uvicorn._types import ASGIReceiveCallable, ASGISendCallable, HTTPScope

from nodepilot.server.bodies import NoRoom

THREADS = 8
"""Each keeps a database connection."""
_THREADS_PER_PATH = 6
"""The rest of a burst waits outside the pool's queue, so that other requests do not queue behind it."""
_PIECE_BYTES = 64 * 1024


class Gateway:
    def __init__(self, application: WSGIApplication, most_waiting: int) -> None:
        self._application, self._most_waiting = application, most_waiting
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self.waiting = 0
        """The requests whose answer has not begun."""
        self._is_closed = False

    def close(self) -> None:
        """Turns away the requests that have no thread yet."""
        self._is_closed = True

    async def answer(
        self, scope: HTTPScope, body: IO[bytes], receive: ASGIReceiveCallable, send: ASGISendCallable
    ) -> None:
        loop, answer = asyncio.get_running_loop(), _Answer()
        content = await self._in_turn(scope["path"], partial(self._begin, answer, scope, body))
        body.close()
        await send({"type": "http.response.start", "status": answer.status, "headers": answer.headers})
        if answer.is_complete and len(content) <= _PIECE_BYTES:
            await send({"type": "http.response.body", "body": content})
            return
        # Once the body is read, the only message left is that the client has gone.
        gone = asyncio.ensure_future(receive())
        try:
            while content and not gone.done() and scope["method"] != "HEAD":
                for start in range(0, len(content), _PIECE_BYTES):
                    piece = content[start : start + _PIECE_BYTES]
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                    # Sending does not yield while it fails, and only the loop can notice a lost connection.
                    await asyncio.sleep(0)
                content = (
                    b"" if answer.is_complete else await loop.run_in_executor(self._threads, answer.read)
                )
            await send({"type": "http.response.body", "body": b""})
        finally:
            gone.cancel()
            if not answer.is_complete:
                self._threads.submit(answer.close)

    def _begin(self, answer: "_Answer", scope: HTTPScope, body: IO[bytes]) -> bytes:
        if self._is_closed:
            raise NoRoom("it is stopping")
        return answer.begin(self._application, scope, body)

    async def _in_turn(self, path: str, begin: Callable[[], bytes]) -> bytes:
        turns = self._turns.setdefault(path, asyncio.Semaphore(_THREADS_PER_PATH))
        # A burst leaves some of the room to other paths.
        if self.waiting >= (self._most_waiting * 7 // 8 if turns.locked() else self._most_waiting):
            raise NoRoom
        self.waiting += 1
        try:
            async with turns:
                return await asyncio.get_running_loop().run_in_executor(self._threads, begin)
        finally:
            self.waiting -= 1


class _Answer:
    """Its methods run on the pool, each on whichever thread is free."""

    status: int
    headers: list[tuple[bytes, bytes]]
    is_complete = False

    def begin(self, application: WSGIApplication, scope: HTTPScope, body: IO[bytes]) -> bytes:
        self._response: Iterable[bytes] = application(_environ(scope, body), self._start)
        self._chunks: Iterator[bytes] = iter(self._response)
        content = self.read()
        has_length = self.status in (204, 304) or any(n.lower() == b"content-length" for n, _ in self.headers)
        if self.is_complete and not has_length:
            # uvicorn would send it in chunks, even to a client that speaks HTTP/1.0.
            self.headers.append((b"content-length", b"%d" % len(content)))
        return content

    def read(self) -> bytes:
        """At least one piece, or all that is left."""
        chunks, size = [], 0
        try:
            for chunk in self._chunks:
                chunks.append(chunk)
                size += len(chunk)
                if size >= _PIECE_BYTES:
                    return b"".join(chunks)
        except BaseException:
            self.close()
            raise
        self.close()
        return b"".join(chunks)

    def close(self) -> None:
        self.is_complete = True
        if hasattr(self._response, "close"):
            self._response.close()

    def _start(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
        self.status = int(status[:3])
        self.headers = [(name.encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers]


def _environ(scope: HTTPScope, body: IO[bytes]) -> WSGIEnvironment:
    host, port = scope["server"] or ("", 0)
    environ: WSGIEnvironment = {}
    with_underscores: WSGIEnvironment = {}
    for raw_name, raw_value in scope["headers"]:
        key = "HTTP_" + raw_name.decode("latin-1").upper().replace("-", "_")
        value, alike = raw_value.decode("latin-1"), with_underscores if b"_" in raw_name else environ
        if key not in alike:
            alike[key] = value
        elif key != "HTTP_CONTENT_TYPE":  # a list of types is no type, and a form would not be read as one
            alike[key] += ("; " if key == "HTTP_COOKIE" else ",") + value
    if "HTTP_CONTENT_TYPE" in environ:
        environ["CONTENT_TYPE"] = environ.pop("HTTP_CONTENT_TYPE")
    if environ.pop("HTTP_CONTENT_LENGTH", None) or "HTTP_TRANSFER_ENCODING" in environ:
        environ["CONTENT_LENGTH"] = str(body.tell())
    body.seek(0)
    return {
        # First, so that X_Forwarded_For cannot pass for the header that a proxy has set.
        **with_underscores,
        **environ,
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.input": body,
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
