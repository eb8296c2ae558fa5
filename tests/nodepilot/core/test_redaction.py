import base64
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from nodepilot.core.redaction import Redactor

SECRETS = ["correcthorse", 'p@ss "wörd"/+&😀', "C:\\\\share\\x", "line one\nline two", "it's<?>~~~"]
ENCODINGS = {
    "plain": str,
    "URL": lambda text: quote(text, safe=""),
    "URL with a safe slash": quote,
    "form": quote_plus,
    "URL in lower case": lambda text: "".join(
        c if c.isascii() and c.isalnum() else "%" + c.encode().hex("%") for c in text
    ),
    "JSON": lambda text: json.dumps(text)[1:-1],
    "JSON in UTF-8": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "JSON as .NET writes it": lambda text: (
        json.dumps(text)[1:-1].replace("'", "\\u0027").replace("<", "\\u003C")
    ),
    "JSON in JSON": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "Base64": lambda text: base64.b64encode(text.encode()).decode(),
    "URL-safe Base64": lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    "Base64 in a URL": lambda text: quote(base64.b64encode(text.encode()), safe=""),
    "Base64 of UTF-16": lambda text: base64.b64encode(text.encode("utf-16-le")).decode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_in_each_form(encoding):
    for secret in SECRETS:
        found = set()

        assert Redactor(SECRETS).mask(f"a {ENCODINGS[encoding](secret)} z", found) == "a *** z"
        assert found == {secret}


def test_a_secret_is_masked_anywhere_inside_longer_base64():
    chance = random.Random(0)
    for secret in SECRETS:
        for offset in range(6):
            encoded = base64.b64encode(
                chance.randbytes(offset) + secret.encode() + chance.randbytes(5)
            ).decode()

            left = Redactor([secret]).mask(encoded).replace("***", "")

            assert len(left) <= (offset + 5) * 4 / 3 + 5


def test_overlapping_secrets_leave_no_piece():
    assert Redactor(["abcd", "cdef", "bc"]).mask("-abcdef-") == "-***-"


def test_a_blank_secret_masks_nothing():
    assert Redactor(["", " "]).mask("a b") == "a b"


def test_keys_and_numbers_in_json_are_masked_too():
    assert Redactor(["1234"]).mask_json({"1234": [1234, 5, True, None]}) == {"***": ["***", 5, True, None]}


@pytest.mark.parametrize("length", [12, 70, 300])
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_base64_that_is_wrapped_into_lines_is_masked(length, line_break):
    secret = random.Random(length).randbytes(length // 2).hex()
    for offset in range(57):
        wrapped = base64.encodebytes(bytes(offset) + secret.encode()).decode().replace("\n", line_break)

        assert len("".join(Redactor([secret]).mask(wrapped).split())) <= offset * 4 / 3 + 9


def test_a_secret_that_was_pasted_with_a_line_break_is_masked_without_it_too():
    assert Redactor(["correct horse\n"]).mask(base64.b64encode(b"correct horse").decode()) == "***"


def test_a_near_copy_of_a_secret_that_holds_escaped_json_is_left_alone():
    def secret(last):
        return json.dumps({"settings": json.dumps({f"key{n}": n for n in range(50)} | {"last": last})})

    near_copy = json.dumps(secret(2))

    assert Redactor([secret(1)]).mask(near_copy) == near_copy
    assert Redactor([secret(2)]).mask(near_copy) == '"***"'
