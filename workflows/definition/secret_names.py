"""Which names of inputs, variables and JSON keys say that their value is a secret."""

import re
from functools import lru_cache

SHORTEST_MASKED_EVERYWHERE = 6
"""A shorter value under such a name is masked in its own field only, since it would garble other texts."""

_SEPARATORS = re.compile(r"[\W_]+")
_SECRET = re.compile(
    r"(password|passwd|pwd|passphrase|passcode|kennwort|passwort|secret|token"
    r"|(api|private|secret|access|account|subscription)key)\Z"
)
# These say where a list goes on, and people need to see them.
_PAGING_TOKEN = re.compile(
    r"(next|page|paging|pagination|continuation|continue|skip|cursor|delta|sync|prev|previous|scroll"
    r"|forward|backward|resume|starting)token\Z"
)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Only the ending counts, so `pwdLastSet` is none."""
    letters = _SEPARATORS.sub("", name[-64:]).lower()
    return bool(_SECRET.search(letters)) and not _PAGING_TOKEN.search(letters)


def may_name_a_secret(text: str) -> bool:
    """A quick test that spares a long text a closer look."""
    lowered = text.lower()
    return any(part in lowered for part in ("pass", "pwd", "kennwort", "secret", "token", "key"))
