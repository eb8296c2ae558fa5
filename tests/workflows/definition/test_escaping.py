import re
from decimal import Decimal

import pytest

from workflows.definition.escaping.json_text import in_json
from workflows.definition.escaping.markup import in_html, in_xml
from workflows.definition.escaping.messages import in_addresses, in_headers
from workflows.definition.escaping.urls import in_form, in_url
from workflows.definition.templates import Placeholder, TemplateError


def filled(escaper, text, *values):
    """`§` stands for a template, and `¶` for a raw one."""
    left = iter(values)
    return escaper(
        [
            Placeholder(0, 0, next(left), piece == "¶", "{{manual.v}}") if piece in "§¶" else piece
            for piece in filter(None, re.split("([§¶])", text))
        ]
    )


ESCAPED = [
    (
        in_url,
        "§/pc/§/x?q=§#§",
        ["http://h/a%20b", "PC #1/2", "a&b=+", "#"],
        "http://h/a%20b/pc/PC%20%231%2F2/x?q=a%26b%3D%2B#%23",
    ),
    (
        in_url,
        "http://§:§@§/§.txt?§=§",
        ["a@b", "p/:", "h:81", "", "k", None],
        "http://a%40b:p%2F%3A@h:81/.txt?k=",
    ),
    (in_url, "http://[§]:§/¶", ["::1", 80, "a/b?c"], "http://[::1]:80/a/b?c"),
    (in_url, "http://web§.§/§", ["01", "corp.test", "%2e"], "http://web01.corp.test/%252e"),
    (in_url, "§&b=§", ["http://h?a=1", ".."], "http://h?a=1&b=.."),
    (in_form, "a=§&¶", ["x&y=+ ü", "b=1"], "a=x%26y%3D%2B%20%C3%BC&b=1"),
    (
        in_json,
        r'{"a\"": "§\\§", "n": [§, §, §, §]}',
        ['"\n', [1], None, Decimal("1.10"), ' {"a":1}\n', True],
        r'{"a\"": "\"\n\\[1]", "n": [null, 1.10, {"a":1}, true]}',
    ),
    (in_json, '¶§"}', ['{"a": "', '"'], r'{"a": "\""}'),
    (in_xml, "<§ a='§'>§</b>", ["b", "'\n", "<&\r\n"], "<b a='&#x27;&#10;'>&lt;&amp;&#13;\n</b>"),
    (in_xml, "<a><![CDATA[§ §]]>§</a>", ["<&", "]]>", "<"], "<a><![CDATA[<& ]]>]]&gt;<![CDATA[]]>&lt;</a>"),
    (in_xml, '<a b=">"><!-- it\'s § -->§</a>', ["-->", "\t"], '<a b=">"><!-- it\'s &#45;&#45;&gt; -->\t</a>'),
    (in_html, "1 < 2 § ¶", ["<b>", "<b>"], "1 < 2 &lt;b&gt; <b>"),
    (in_html, '<a href="§/t?q=§">', ["http://h/a?b&", "a&b c"], '<a href="http://h/a?b&amp;/t?q=a%26b%20c">'),
    (in_html, "<style>a>b{color:§}</style>§", ["#f00", "<"], "<style>a>b{color:#f00}</style>&lt;"),
    (in_headers, "A: §\n§", ["1\n", "B: 2\nC: 3"], "A: 1\n\nB: 2\nC: 3"),
    (in_headers, '{"A": "§"}', ['"1"'], r'{"A": "\"1\""}'),
    (in_addresses, '§; "§" <§@x>', ["a@x, b@x", "Doe, J", "j"], 'a@x, b@x; "Doe, J" <j@x>'),
]

REFUSED = [
    *((in_url, "http://h/a/§/b", [value], "another address") for value in ("", None, ".", "..")),
    (in_url, "http://h/§§?a", [".", "."], "another address"),
    (in_url, "http://h/a/§", [""], "another address"),
    *((in_url, "http://§.corp.test/", [value], "host") for value in ("", "a/", "a#", "a?", "a@b", "a\\")),
    (in_url, "http://corp.test§/", [".other.test"], "host"),
    (in_url, "http://h:§/", [""], "host or port"),
    (in_url, "§§", ["http://h", "/a"], "| raw"),
    (in_form, "a=§", ["\ud800"], "U+D800"),
    *((in_json, "[§]", [value], "not one JSON value") for value in ("", "1, 2", "007", "text", "NaN")),
    (in_json, r'"C:\§"', ['"'], "backslash"),
    (in_xml, "<a>§</a>", ["\x1b"], "U+001B, which XML cannot carry"),
    (in_xml, "<a><![CDATA[§]]></a>", ["\0"], "U+0000"),
    (in_html, "<td class=§>", ["a b"], "without quotes"),
    (in_html, "<script>a = '§'</script>", ["'"], "script"),
    (in_html, '<a href="http://h/§">', [".."], "another address"),
    (in_headers, "A: §", ["1\nB: 2"], "add a header"),
    (in_headers, "§: 1", ["B: 2"], "name"),
    (in_addresses, "§@corp.test", ["a@other.test, b"], "part of one address"),
]


def test_a_value_is_escaped_for_its_place():
    for escaper, text, values, expected in ESCAPED:
        assert filled(escaper, text, *values) == expected


def test_what_escaping_cannot_make_safe_is_refused_by_name():
    for escaper, text, values, why in REFUSED:
        with pytest.raises(TemplateError, match=re.escape("{{manual.v}}") + ".*" + re.escape(why)):
            filled(escaper, text, *values)
