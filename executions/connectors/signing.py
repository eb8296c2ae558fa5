"""HMAC v2: the signature that incoming webhooks carry, and that we put on the alerts that we send."""

import hmac
from urllib.parse import parse_qsl, quote

SHORTEST_SECRET_BYTES = 32
TIMESTAMP_HEADER = "X-NodePilot-Timestamp"
DELIVERY_HEADER = "X-NodePilot-Delivery-Id"
SIGNATURE_HEADER = "X-NodePilot-Signature"
SIGNATURE_PREFIX = "sha256="


def key_of(secret: str) -> bytes:
    return secret.encode(errors="surrogatepass")


def is_weak(secret: str) -> bool:
    return len(key_of(secret)) < SHORTEST_SECRET_BYTES


def sign(
    secret: str, timestamp: str, delivery_id: str, method: str, path: str, query: str, body: bytes
) -> str:
    """In hex. `path` and `query` are URL-escaped, as on the wire."""
    lines = ("NodePilot-HMAC-v2", timestamp, delivery_id, method, path, canonical_query(query), "")
    return hmac.digest(key_of(secret), "\n".join(lines).encode() + body, "sha256").hex()


def canonical_query(query: str) -> str:
    # Latin-1 maps bytes to characters one to one, so two queries that differ never read alike.
    pairs = [
        (quote(key, safe="", encoding="latin-1"), quote(value, safe="", encoding="latin-1"))
        for key, value in parse_qsl(query, keep_blank_values=True, encoding="latin-1")
    ]
    return "&".join(f"{key}={value}" for key, value in sorted(pairs, key=lambda pair: pair[0]))
