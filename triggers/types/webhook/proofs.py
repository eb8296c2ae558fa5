"""The three ways in which a caller shows that it knows the secret."""

import hmac
import re
from datetime import datetime
from urllib.parse import quote

from executions.connectors import signing
from triggers.types.webhook.call import Call, Refused
from triggers.types.webhook.node import GITHUB, HMAC_V2, WebhookTrigger

SECRET_HEADER = "X-Webhook-Secret"
GITHUB_SIGNATURE_HEADER = "X-Hub-Signature-256"
GITHUB_DELIVERY_HEADER = "X-GitHub-Delivery"
GITHUB_EVENT_HEADER = "X-GitHub-Event"
MOST_SKEW_SECONDS = 300

# Clients disagree on whether these need escaping in a path. Either spelling names the same path.
_PATH_SPELLINGS = ("/!$&'()*+,;=:@", "/")


def verify(call: Call, config: WebhookTrigger.Config, secret: str, now: datetime) -> str:
    """Raises Refused, or returns the id under which the call is accepted only once, if it has one."""
    if config.signature_mode == HMAC_V2:
        return _verify_v2(call, config, secret, now)
    if config.signature_mode == GITHUB:
        return _verify_github(call, secret)
    # HTTP drops the space around a header's value, and a pasted secret often ends in a line break.
    if not _same(_required(call, SECRET_HEADER), signing.key_of(secret.strip())):
        raise Refused(f"{SECRET_HEADER} does not match the secret.")
    return ""


def _verify_v2(call: Call, config: WebhookTrigger.Config, secret: str, now: datetime) -> str:
    timestamp = _required(call, signing.TIMESTAMP_HEADER)
    if not re.fullmatch("[0-9]{1,11}", timestamp):
        raise Refused(f"{signing.TIMESTAMP_HEADER} is not a whole number of Unix seconds.")
    delivery_id = _required(call, signing.DELIVERY_HEADER)
    if not re.fullmatch("[!-~]{16,128}", delivery_id):
        raise Refused(f"{signing.DELIVERY_HEADER} is not 16 to 128 visible ASCII characters.")
    given = _signature(call, config.signature_header, config.signature_prefix)
    paths = {quote(call.full_path, safe=safe) for safe in _PATH_SPELLINGS}
    expected = [
        signing.sign(secret, timestamp, delivery_id, call.method, path, call.query, call.body)
        for path in paths
    ]
    if not any(_same(given, each.encode()) for each in expected):
        raise Refused(
            "The signature does not match. Check the secret, the signed path and query, and the body."
        )
    if abs(skew := int(timestamp) - now.timestamp()) > MOST_SKEW_SECONDS:
        raise Refused(
            f"The signature is right, but its timestamp is over {MOST_SKEW_SECONDS // 60} minutes "
            f"{'ahead of' if skew > 0 else 'behind'} this server's clock."
        )
    return delivery_id


def _verify_github(call: Call, secret: str) -> str:
    expected = hmac.digest(signing.key_of(secret), call.body, "sha256").hex()
    if not _same(_signature(call, GITHUB_SIGNATURE_HEADER, "sha256="), expected.encode()):
        raise Refused("The signature does not match. Check the secret in the webhook's settings on GitHub.")
    return call.header(GITHUB_DELIVERY_HEADER)


def _signature(call: Call, header: str, prefix: str) -> str:
    value = _required(call, header).lower()
    if not value.startswith(prefix.lower()):
        raise Refused(f"{header} does not start with '{prefix}'.")
    return value.removeprefix(prefix.lower())


def _required(call: Call, header: str) -> str:
    if not (value := call.header(header)):
        raise Refused(f"The header {header} is missing.")
    return value


def _same(header_value: str, expected: bytes) -> bool:
    return hmac.compare_digest(header_value.encode("latin-1", "backslashreplace"), expected)
