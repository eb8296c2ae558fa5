"""Reads a request's body and query string, and refuses what has the wrong size or shape."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from nodepilot.core.errors import Refusal
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import MIB, read_json

SMALL_BODY_BYTES = MIB
# A 5 MiB definition travels as a string inside JSON, where one character can take six bytes.
LARGE_BODY_BYTES = 40 * MIB


class Input(serializers.Serializer[None]):
    """The shape of a body or a query string. Keys are read in any case, and unknown ones are ignored."""

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        folded = {key.lower(): value for key, value in given.items()} | dict(given)
        keys = ((name, key) for name in cls._declared_fields for key in (name.lower(), name))
        try:
            return dict(
                cls._reader().run_validation({name: folded[key] for name, key in keys if key in folded})
            )
        except serializers.ValidationError as error:
            by_name: Any = error.detail
            errors = {name: [str(message) for message in found] for name, found in by_name.items()}
            summary = " ".join(f"{name}: {found[0]}" for name, found in errors.items())
            raise Refusal(summary, errors=errors) from None

    @classmethod
    @cache
    def _reader(cls) -> "Input":
        """One serves all requests, since making one copies every field."""
        return cls()

    @classmethod
    def from_query(cls, request: Request) -> dict[str, Any]:
        """A parameter without a value counts as absent."""
        return cls.read({key: value for key, value in request.query_params.items() if value})

    @classmethod
    def from_body(cls, request: Request, limit: int = SMALL_BODY_BYTES) -> dict[str, Any]:
        return cls.read(read_object(request, limit))


class StartInput(Input):
    """The body that starts a run. If a misplaced input were ignored, the run would go on with its default."""

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        known = {name.lower() for name in cls._declared_fields}
        for key in given:
            if key.lower() not in known:
                raise invalid(shorten(key), "This key is not known. A run's inputs go under parameters.")
        return super().read(given)


def invalid(name: str, message: str) -> Refusal:
    """For a value that has the right shape, but names nothing that the caller can see."""
    return Refusal(f"{name}: {message}", errors={name: [message]})


@contextmanager
def renaming_fields(keys: Mapping[str, str]) -> Iterator[None]:
    """A verb's refusal names the model's field. `keys` maps each to the key that the client sent."""
    try:
        yield
    except Refusal as error:
        field = error.extras.get("field", "")
        if field not in keys:
            raise
        message = str(error).removeprefix(f"{field}: ")
        raise type(error)(f"{keys[field]}: {message}", error.code, field=keys[field]) from None


def read_object(request: Request, limit: int) -> dict[str, Any]:
    """The body as JSON, whatever its content type. No body is an empty object."""
    content = read_bytes(request, limit)
    if not content.strip():
        return {}
    try:
        body = read_json(content)
    except BrokenDefinition as error:
        raise Refusal(f"The request body cannot be read. {error}", error.problem.code) from None
    if not isinstance(body, dict):
        raise Refusal("The request body must be a JSON object.")
    return body


def read_bytes(request: Request, limit: int) -> bytes:
    return b"".join(read_chunks(request, limit))


def read_chunks(request: Request, limit: int) -> Iterator[bytes]:
    """For a body that is too large to hold."""
    size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // 1024} KiB"
    declared = request.META.get("CONTENT_LENGTH")
    if not declared and "Transfer-Encoding" in request.headers:
        # Ours adds the length. Without one, Django takes the body for empty, and a run would lack its inputs.
        raise Refusal("This web server needs a Content-Length header.")
    try:
        left = max(int(declared or 0), 0)
        if left > limit:
            raise Refusal(f"The request body is over the limit of {size}.", "request-too-large")
        while left:
            if not (chunk := request._request.read(min(left, MIB))):
                raise EOFError
            left -= len(chunk)
            yield chunk
    except (EOFError, OSError, ValueError):
        raise Refusal("The request body did not arrive as its headers announced it.") from None
