import pytest

from workflows.definition.text import NotText, decode

CONSOLE = ["cp850", "cp1252"]


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        *(
            (text, "cp850")
            for text in ("Köln", " Datenträger in Laufwerk C:", "C:.\r\n├───a\r\n│   └───b\r\n")
        ),
        ("Accès refusé.\r\n", "cp1252"),
        ("Hello\r\n", "utf-16-le"),
        ("Grüße\r\n", "utf-16-le"),
        ("./first/file.txt\0./second/file.txt\0", "utf-8"),
    ],
)
def test_undeclared_text_is_read_in_the_likeliest_candidate(text, charset):
    assert decode(text.encode(charset), candidates=CONSOLE) == text


@pytest.mark.parametrize(
    "content", [bytes(range(256)), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06"]
)
def test_binary_content_is_no_text(content):
    with pytest.raises(NotText):
        decode(content, candidates=CONSOLE)


def test_a_declared_charset_is_never_second_guessed():
    with pytest.raises(NotText, match=r"is not UTF-8 text \(at byte 2\)"):
        decode(b"K\xf6ln", "utf-8", CONSOLE)
