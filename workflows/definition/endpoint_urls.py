"""What the URL of a model or of an MCP server must look like."""


def flaw_in_url(text: str) -> str:
    """The rest of a sentence about the URL, or nothing. It never quotes the URL, which may hold a key."""
    import httpx2

    try:
        url = httpx2.URL(text)
        is_web = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        is_web = False
    if not is_web or any(character.isspace() for character in text):
        return "must look like https://host/path or http://host:port/path."
    if url.userinfo:
        return "must not hold a user name or password."
    return ""
