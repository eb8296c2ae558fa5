"""What a call hands to its run as `{{manual.*}}`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from urllib.parse import parse_qsl

from executions.queries.errors import QueryError
from executions.queries.pool import pool
from executions.stopping import StopToken
from nodepilot.core.errors import Refusal
from triggers.types.webhook import GITHUB, HMAC_V2, WebhookTrigger
from triggers.webhooks.call import Call
from triggers.webhooks.mappings import map_fields
from triggers.webhooks.proofs import GITHUB_DELIVERY_HEADER, GITHUB_EVENT_HEADER
from workflows.definition.secret_names import is_secret_name

MOST_VALUES = 32
MOST_VALUE_CHARACTERS = 2048
MOST_MAPPED_CHARACTERS = 4096
MAPPING_SECONDS = 8

_MOST_NAME_CHARACTERS = 200
_CREDENTIAL_HEADER = re.compile("auth|cookie|credential|signature|jwt|session|-key$", re.IGNORECASE)


def inputs_of(call: Call, config: WebhookTrigger.Config, secret: str) -> dict[str, str]:
    try:
        body = call.body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"The body is not UTF-8 text, from byte {error.start} on.") from None
    inputs = {"webhookBody": body, "webhookMethod": call.method, "webhookPath": call.path}
    # GitHub signs only the body.
    query = [] if config.signature_mode == GITHUB else parse_qsl(call.query, keep_blank_values=True)
    cut = []
    for values, most_characters in (
        (_named("webhookQuery_", query), MOST_VALUE_CHARACTERS),
        (_named("webhookHeader_", _passed_headers(call, config, secret)), MOST_VALUE_CHARACTERS),
        (_mapped(body, config), MOST_MAPPED_CHARACTERS),
    ):
        for number, (name, value) in enumerate(values.items()):
            if number >= MOST_VALUES or len(value) > most_characters:
                cut.append(name)
            if number < MOST_VALUES:
                inputs.setdefault(name, value[:most_characters])
    return inputs | ({"webhookTruncated": ",".join(cut[:MOST_VALUES])} if cut else {})


def _named(prefix: str, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The values of a repeated name are joined with commas."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        if not name.startswith("__"):
            values.setdefault(prefix + re.sub(r"[^\w-]", "_", name[:_MOST_NAME_CHARACTERS]), []).append(value)
    return {name: ",".join(each) for name, each in values.items()}


def _passed_headers(call: Call, config: WebhookTrigger.Config, secret: str) -> Iterator[tuple[str, str]]:
    if config.signature_mode == GITHUB:
        # Not signed either, but only a header says which event this is.
        yield from ((name, call.header(name)) for name in (GITHUB_EVENT_HEADER, GITHUB_DELIVERY_HEADER))
    elif config.signature_mode != HMAC_V2:
        for name, raw in call.headers.items():
            value = raw.encode("latin-1", "backslashreplace").decode(errors="replace")
            if not (_CREDENTIAL_HEADER.search(name) or is_secret_name(name) or (secret and secret in value)):
                yield name, value


def _mapped(body: str, config: WebhookTrigger.Config) -> dict[str, str]:
    paths = {each.name.strip(): each.path for each in config.field_mappings if each.is_used}
    if config.signature_mode == GITHUB and body.startswith("payload="):
        # GitHub's default content type wraps the JSON in a form.
        body = dict(parse_qsl(body)).get("payload", "")
    if not (paths and body):
        return {}
    try:
        # One character more, to tell a value that was cut.
        return pool.run(
            partial(map_fields, body, paths, MOST_MAPPED_CHARACTERS + 1), MAPPING_SECONDS, StopToken()
        )
    except QueryError as error:
        raise Refusal(f"The field mappings failed on this body. {error}") from None
