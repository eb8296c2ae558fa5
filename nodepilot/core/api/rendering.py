"""Every answer is JSON, in which numbers keep all their digits."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import simplejson
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.utils.encoders import JSONEncoder

from workflows.definition.values import number_text


class ExactJson(BaseRenderer):
    """DRF's own renderer would round a Decimal to a float."""

    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, media_type: str | None = None, context: Mapping[str, Any] | None = None
    ) -> bytes:
        # ASCII survives half a surrogate pair, and Windows PowerShell, which reads our answers as Latin-1.
        return b"" if data is None else _ENCODER.encode(data).encode("ascii")


def _plain(value: object) -> Any:
    if isinstance(value, Decimal):
        return simplejson.RawJSON(number_text(value))
    return JSONEncoder().default(value)


_ENCODER = simplejson.JSONEncoder(
    separators=(",", ":"), use_decimal=False, namedtuple_as_object=False, default=_plain
)


class AlwaysJson(BaseContentNegotiation):
    """There is one format, so neither the Accept header nor `?format=` can make a request fail."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
