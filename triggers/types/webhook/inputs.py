"""What a call hands to its run as `{{manual.*}}`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from uuid import UUID

from django.conf import settings

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.pool import pool
from executions.connectors.stopping import StopToken
from nodepilot.core.errors import Refusal
from triggers.types.webhook.call import Call, form_fields, grouped
from triggers.types.webhook.mappings import map_fields
from triggers.types.webhook.node import GITHUB, HMAC_V2, WebhookTrigger
from triggers.types.webhook.proofs import GITHUB_DELIVERY_HEADER, GITHUB_EVENT_HEADER
from workflows.definition.problems import shorten
from workflows.definition.secret_names import is_secret_name
from workflows.definition.text import NotText, decode
from workflows.definition.values import Json

MOST_NAMES = 200
MAPPING_SECONDS = 8

_CREDENTIAL_HEADER = re.compile("auth|cookie|credential|signature|jwt|session|-key$", re.IGNORECASE)


def inputs_of(call: Call, config: WebhookTrigger.Config, secret: str, workflow_id: UUID) -> dict[str, Json]:
    """Every value is whole, or the call is refused."""
    body = call.text()
    # GitHub signs only the body.
    query = b"" if config.signature_mode == GITHUB else call.query.encode()
    own = {
        "webhookBody": body,
        "webhookMethod": call.method,
        "webhookPath": call.path,
        **_named("webhookQuery_", form_fields(query, None, "query parameter"), "query parameters"),
        **_named("webhookHeader_", _passed_headers(call, config, secret), "headers"),
    }
    mapped = _mapped(call, body, config, workflow_id)
    return own | {name: value for name, value in mapped.items() if name not in own}


def _named(prefix: str, pairs: Iterable[tuple[str, str]], kind: str) -> dict[str, Json]:
    """The pairs, grouped as in a form, under names that a template can read."""
    values = grouped(pair for pair in pairs if not pair[0].startswith("__"))
    spellings: dict[str, str] = {}
    for written in values:
        name = prefix + re.sub(r"[^\w-]", "_", written)
        if spellings.setdefault(name, written) != written:
            both = f"'{shorten(spellings[name])}' and '{shorten(written)}'"
            raise Refusal(f"The {kind} {both} would both be {shorten(name)}.")
    if len(values) > MOST_NAMES:
        raise Refusal(f"The call has {len(values):,} {kind}; the limit is {MOST_NAMES}.")
    return {name: values[written] for name, written in spellings.items()}


def _passed_headers(call: Call, config: WebhookTrigger.Config, secret: str) -> Iterator[tuple[str, str]]:
    if config.signature_mode == GITHUB:
        # Not signed either, but only a header says which event this is.
        yield from ((name, call.header(name)) for name in (GITHUB_EVENT_HEADER, GITHUB_DELIVERY_HEADER))
    elif config.signature_mode != HMAC_V2:
        for name, raw in call.headers.items():
            try:
                value = decode(raw.encode("latin-1", "replace"))
            except NotText:
                value = raw  # Latin-1, which is HTTP's own charset.
            if not (_CREDENTIAL_HEADER.search(name) or is_secret_name(name) or (secret and secret in value)):
                yield name, value


def _mapped(call: Call, body: str, config: WebhookTrigger.Config, workflow_id: UUID) -> dict[str, Json]:
    paths = {each.name.strip(): each.path for each in config.field_mappings if each.is_used}
    if not (paths and body):
        return {}
    if config.signature_mode == GITHUB and body.startswith("payload="):
        # GitHub's default content type wraps the JSON in a form.
        document = dict(form_fields(call.body, None, "form field"))["payload"]
    else:
        document = call.as_json(body)
    try:
        mapping = partial(map_fields, document, paths, settings.NODEPILOT_RESULT_LIMIT_BYTES)
        return pool.run(mapping, MAPPING_SECONDS, StopToken(), workflow_id)
    except QueryError as error:
        raise Refusal(f"The field mappings failed on this body. {error}") from None
