"""Why a verb refused. The API answers with problem+json, the admin with a message, commands with exit 2."""

from typing import Any

from nodepilot.core.fields import storable


class Refusal(Exception):
    status = 400
    code = "BAD_REQUEST"

    def __init__(self, message: str, code: str | None = None, **extras: Any) -> None:
        super().__init__(storable(message))
        self.code = code or self.code
        self.extras = extras


class Unauthorized(Refusal):
    status = 401
    code = "UNAUTHORIZED"


class Forbidden(Refusal):
    status = 403
    code = "FORBIDDEN"


class NotFound(Refusal):
    status = 404
    code = "NOT_FOUND"


class Conflict(Refusal):
    status = 409
    code = "CONFLICT"


class Locked(Refusal):
    status = 423
    code = "LOCKED"


class Throttled(Refusal):
    status = 429
    code = "TOO_MANY_REQUESTS"

    def __init__(self, why: str, seconds: int) -> None:
        super().__init__(f"{why} Try again in {seconds} s.")
        self.seconds = seconds


def field_refusal(field: str, message: str) -> Refusal:
    """A form shows the message beside the field, and the API names the field as its callers know it."""
    return Refusal(f"{field}: {message}", field=field)
