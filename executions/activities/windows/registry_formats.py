"""Registry paths and values, between how people write them and how the script takes and gives them."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass

from workflows.definition.values import Json, parse_or_missing, to_text

_HIVES = {
    "HKLM": "HKEY_LOCAL_MACHINE",
    "HKCU": "HKEY_CURRENT_USER",
    "HKCR": "HKEY_CLASSES_ROOT",
    "HKU": "HKEY_USERS",
    "HKCC": "HKEY_CURRENT_CONFIG",
}
_ROOTS_OF_HIVES = (_HIVES["HKLM"], _HIVES["HKU"])  # Each key directly below these is a hive too.
_KEY_PATH = re.compile(r"(?:Registry::)?(\w+)(?::\\?(?!/)|\\|\Z)(.*)", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"[+-]?[0-9]{1,20}|0x[0-9a-f]{1,16}")
_BITS = {"DWord": 32, "QWord": 64}


@dataclass(frozen=True)
class KeyPath:
    hive: str
    segments: tuple[str, ...]
    """As written, so a doubled or trailing backslash leaves an empty one."""

    @classmethod
    def parse(cls, text: str) -> "KeyPath":
        match = _KEY_PATH.fullmatch(text.lstrip())
        hive = _HIVES.get(match[1].upper(), match[1].upper()) if match else ""
        if not match or hive not in _HIVES.values():
            raise ValueError(r"must start with HKLM:\, HKCU:\, HKCR:\, HKU:\, HKCC:\ or an HKEY_… hive")
        segments = tuple(match[2].split("\\"))
        if {".", ".."} & set(segments):
            raise ValueError("must not have . or .. as a part")
        return cls(hive, segments)

    @property
    def sub_key(self) -> str:
        return "\\".join(filter(None, self.segments))

    def require_deletable(self) -> None:
        names = [segment for segment in self.segments if segment]
        if len(names) <= (1 if self.hive in _ROOTS_OF_HIVES else 0):
            raise ValueError("is the root of a hive, which is never deleted")
        if len(names) < len(self.segments):
            raise ValueError(
                "must not have a doubled or trailing backslash for deleteKey: "
                "a template that is empty there would delete another key"
            )


def value_to_write(text: str, value_type: str) -> Json:
    if value_type in _BITS:
        return _signed(text.strip().lower(), _BITS[value_type])
    # A list, as `read` gives it, arrives in its text form.
    listed = parse_or_missing(text) if value_type in ("MultiString", "Binary") else None
    if value_type == "MultiString":
        return _entries(listed) if isinstance(listed, list) else _lines(text)
    if isinstance(listed, list):
        if not all(type(byte) is int and 0 <= byte < 256 for byte in listed):
            raise ValueError("must list whole numbers from 0 to 255")
        return b64encode(bytes(listed)).decode()
    if value_type == "Binary":
        digits = re.sub(r"[\s,;:-]", "", re.sub(r"(?i)\b0x", "", text))
        try:
            return b64encode(bytes.fromhex(digits)).decode()
        except ValueError:
            raise ValueError("must be pairs of hex digits, such as DE AD BE EF") from None
    return text


def _entries(listed: list[Json]) -> list[str]:
    entries = [to_text(entry) for entry in listed]
    if any("\0" in entry for entry in entries):
        raise ValueError("must not hold a NUL character")
    return entries


def _lines(text: str) -> list[str]:
    lines = re.split(r"\r\n?|\n", text.strip("\r\n")) if text.strip("\r\n") else []
    if "" in lines:
        raise ValueError(
            'has an empty line, which ends the list for most programs. Remove it, or write ["a", "", "b"]'
        )
    return lines


def value_read(entry: Json) -> Json:
    if "Base64" in entry:
        return list(b64decode(entry["Base64"]))
    if "Lines" in entry:
        return entry["Lines"]
    if entry["Type"] in _BITS:
        # .NET reads them as signed; regedit shows them as unsigned.
        return int(entry["Text"]) % (1 << _BITS[entry["Type"]])
    return entry["Text"]


def _signed(text: str, bits: int) -> int:
    half = 1 << (bits - 1)
    if _NUMBER.fullmatch(text):
        number = int(text, 16 if text.startswith("0x") else 10)
        if -half <= number < 2 * half:
            return number - 2 * half if number >= half else number
    raise ValueError(f"must be a whole number that fits {bits} bits, such as 42 or 0x2A")
