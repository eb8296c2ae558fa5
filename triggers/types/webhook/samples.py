"""Calls that people can paste into a shell. They read the secret from the environment."""

from shlex import quote as for_sh
from urllib.parse import urlsplit

from executions.connectors import signing

_BODY = '{"example": 1}'


def with_secret(url: str, method: str) -> dict[str, str]:
    has_body = method != "GET"
    return {
        "sh": f'curl -X {method} {for_sh(url)} -H "X-Webhook-Secret: $SECRET"' + f" -d '{_BODY}'" * has_body,
        "PowerShell": _invoke(url, method, "'X-Webhook-Secret' = $env:SECRET"),
    }


def signed(url: str, method: str, header: str, prefix: str) -> dict[str, str]:
    body, path = "" if method == "GET" else _BODY, urlsplit(url).path
    sh = [
        f"body='{body}' time=$(date +%s) id=$(openssl rand -hex 16)",
        f"signature=$(printf 'NodePilot-HMAC-v2\\n%s\\n%s\\n{method}\\n%s\\n\\n%s' "
        f'"$time" "$id" {for_sh(path)} "$body" |',
        "    openssl dgst -sha256 -hmac \"$SECRET\" -r | cut -d' ' -f1)",
        f'curl -X {method} {for_sh(url)} --data-binary "$body" \\',
        f'    -H "{signing.TIMESTAMP_HEADER}: $time" -H "{signing.DELIVERY_HEADER}: $id" \\',
        f'    -H {for_sh(f"{header}: {prefix}")}"$signature"',
    ]
    return {"sh": "\n".join(sh)}


def as_github(url: str, method: str) -> dict[str, str]:
    sh = [
        f"body='{_BODY}'",
        'signature=$(printf %s "$body" | openssl dgst -sha256 -hmac "$SECRET" -r | cut -d\' \' -f1)',
        f'curl -X {method} {for_sh(url)} --data-binary "$body" \\',
        "    -H 'X-GitHub-Event: push' -H \"X-Hub-Signature-256: sha256=$signature\"",
    ]
    return {"sh": "\n".join(sh)}


def _invoke(url: str, method: str, headers: str) -> str:
    """The address is URL-escaped, so it holds no quote."""
    body = "" if method == "GET" else f" `\n    -ContentType 'application/json' -Body '{_BODY}'"
    return f"Invoke-RestMethod '{url}' -Method {method} `\n    -Headers @{{ {headers} }}{body}"
