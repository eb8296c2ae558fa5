"""Email addresses, as people write them."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from email.headerregistry import Address

MOST_RECIPIENTS = 100
_MOST_ADDRESS_CHARACTERS = 500
_ENTRY = re.compile(r'(?>"(?>[^"\\]|\\.){0,200}+"|[^,;])++')
_ADDRESS = r"(?P<user>[\w!#$%&'*+/=?^`{|}~.-]+)@(?P<domain>[\w-]+(?:\.[\w-]+)*)"
_FORMS = [re.compile(_ADDRESS), re.compile(rf'(?:"(?P<quoted>[^"]*)"\s*|(?P<name>[^<>"@]*))<{_ADDRESS}>')]
# All that Python's email package takes for the end of a line.
LINE_BREAK = re.compile("[\r\n\v\f\x1c-\x1e\x85\u2028\u2029\0]")


def describe_refused(refused: Mapping[str, str]) -> str:
    return "The mail server refused " + "; ".join(f"{who} ({why})" for who, why in refused.items()) + "."


def read_addresses(texts: Iterable[str]) -> list["Address"]:
    """Raises ValueError. The standard parser would make something of any text, so this one is strict."""
    addresses = []
    for text in texts:
        if LINE_BREAK.search(text.strip()):
            raise ValueError("an address must not hold a line break")
        if len(text) > MOST_RECIPIENTS * _MOST_ADDRESS_CHARACTERS:
            raise ValueError(f"there may be at most {MOST_RECIPIENTS} recipients")
        addresses += [_address(entry.strip()) for entry in _ENTRY.findall(text) if entry.strip()]
        if len(addresses) > MOST_RECIPIENTS:
            raise ValueError(f"there may be at most {MOST_RECIPIENTS} recipients")
    return addresses


def _address(entry: str) -> "Address":
    from email.headerregistry import Address

    # The email package would decode =?…?=, and what that hides has not been checked.
    for form in _FORMS if len(entry) <= _MOST_ADDRESS_CHARACTERS and "=?" not in entry else ():
        if match := form.fullmatch(entry):
            name = match.groupdict().get("quoted") or match.groupdict().get("name") or ""
            return Address(name.strip(), match["user"], match["domain"].encode("idna").decode())
    raise ValueError(f"'{entry[:80]}' is not an email address")
