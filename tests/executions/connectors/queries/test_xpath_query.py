import json
from decimal import Decimal

import pytest

from executions.connectors.queries.answers import Answer
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import File, Inline
from executions.connectors.queries.xpath_query import answer
from workflows.definition.values import MISSING

ESTATE = """<?xml version="1.0" encoding="utf-16"?>
<estate xmlns:n="urn:notes">
  <server id="1"><name>web</name> <os>Linux</os></server>
  <server id="2"><name>größe</name></server>
  <n:note>  \r\n<![CDATA[<ok>]]></n:note>
  <gap xml:space="preserve"> </gap>
  <!--checked-->
</estate>"""


def single(document, expression):
    source = Inline(document) if isinstance(document, str) else document
    return answer(
        source, expression, {"p": "urn:notes"}, every_match=False, most_bytes=10**6, first_match=True
    )


def every(document, expression, most_bytes=10**6):
    return answer(Inline(document), expression, {}, every_match=True, most_bytes=most_bytes)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("//name", "web"),
        ("//server[@id='2']", "größe"),
        ("//server[last()]/@id", "2"),
        ("//server", "web Linux"),
        ("//os/ancestor::*[1]/@id", "1"),
        ("estate/server/name/text()", "web"),
        ("//p:note", "  \n<ok>"),
        ("//gap", " "),
        ("//comment()", "checked"),
        ("/*/namespace::n", "urn:notes"),
        ("name(*)", "estate"),
        ("count(//server)", "2"),
        ("3 div 2", "1.5"),
        ("-0", "0"),
        ("1 div 10000000", "0.0000001"),
        ("1 div 3", "0.333333333333333"),
        ("//server/@id = 2", "true"),
        ("//os and(false())", "false"),
        ("concat('a:b(', '$')", "a:b($"),
    ],
)
def test_single_mode_gives_the_first_text_or_the_scalar(expression, text):
    assert single(ESTATE, expression).text == text


@pytest.mark.parametrize(
    ("expression", "texts"),
    [
        ("//name", ["web", "größe"]),
        ("//os | //@id", ["1", "Linux", "2"]),
        ("//server//text()", ["web", " ", "Linux", "größe"]),
        ("count(//server)", [2]),
        ("//nothing", []),
    ],
)
def test_all_mode_gives_a_compact_array_in_document_order(expression, texts):
    compact = json.dumps(texts, ensure_ascii=False, separators=(",", ":"))

    assert every(ESTATE, expression).text == compact


def test_no_match_is_an_empty_answer():
    assert single(ESTATE, "//nothing") == Answer(MISSING, 0)


ORDERS = """<orders>
  <o id="1790000000000000001" zip="01067" n="1"><price>0.1</price><note> </note></o>
  <o id="1790000000000000002" zip="1067" n="2"><price>0.2</price><note>
<b>a</b>
and <b>b</b>
</note></o>
</orders>"""


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("//@zip", "01067"),
        ("//note", " "),
        ("//o[2]/note", "\na\nand b\n"),
        ("sum(//price)", Decimal("0.3")),
        ("sum(//@id)", 3580000000000000003),
        ("sum(//nothing)", 0),
        ("number(//o[@n > 1]/@id)", 1790000000000000002),
        ("//o[@id = '1790000000000000002']/price", "0.2"),
        ("//o[price > 0.15 and @id]/@id", "1790000000000000002"),
        ("count(//@id) > 1", True),
    ],
)
def test_values_are_typed_exact_and_not_tidied(expression, value):
    found = single(ORDERS, expression).value

    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("//o[@id = 1790000000000000002]", "put it in quotes"),
        ("//o[@id = 1790000000000000000]", "would round the number 1790000000000000001 in 'id'"),
        ("//o[@id > ../o[1]/@id]", "would round"),
        ("//@id[. > 5]", "would round"),
        ("//o[1]/price + //o[2]/price", "may not be exact"),
        ("100000000000 * 100000000001", "may not be exact"),
        ("sum(//note)", "as a number, but it is none"),
        ("number(//nothing)", "gives no number"),
        ("-1 div 0", "gives no number"),
    ],
)
def test_what_floating_point_would_get_wrong_is_refused(expression, message):
    with pytest.raises(QueryError, match=message):
        single(ORDERS, expression)


def test_the_document_node_is_a_match():
    assert single("<a>x</a>", "/") == Answer("x", 1)


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [("utf-8", "utf-8"), ("utf-8-sig", "utf-16"), ("utf-16", "utf-8"), ("cp1252", "windows-1252")],
)
def test_files_are_read_as_windows_saves_them(tmp_path, encoding, declared):
    (tmp_path / "a.xml").write_bytes(
        f'<?xml version="1.0" encoding="{declared}"?><a>5 €</a>'.encode(encoding)
    )

    assert single(File(tmp_path / "a.xml"), "/a").text == "5 €"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("dtd", ["", 'SYSTEM "{}"', '[<!ENTITY e "x">]', '[<!ENTITY e SYSTEM "{}">]'])
def test_every_dtd_is_refused(tmp_path, dtd, encoding):
    (tmp_path / "other.txt").write_text("private")
    doctype = f"<!DOCTYPE a {dtd.format((tmp_path / 'other.txt').as_uri())}>"
    (tmp_path / "a.xml").write_bytes(f"{doctype}<a>&e;</a>".encode(encoding))

    with pytest.raises(QueryError, match="has a DTD"):
        single(File(tmp_path / "a.xml"), "/a")


def test_text_that_only_mentions_a_dtd_is_read():
    assert single("<a><![CDATA[<!DOCTYPE html>]]></a>", "/a").text == "<!DOCTYPE html>"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (" ", "The content is empty"),
        ("<a>\n<b></a>", "tag mismatch.*line 2, column 8"),
        ("<a>\x00</a>", "not valid XML.*line 1"),
        ("<a>\ud800</a>", "not valid XML.*line 1"),
        pytest.param(
            "<a>" * 300 + "</a>" * 300, r"Excessive depth in document: \d+, line 1", id="300 levels"
        ),
    ],
)
def test_bad_xml_names_cause_and_place(document, message):
    with pytest.raises(QueryError, match=message):
        single(document, "/a")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("//a[", "at its end"),
        ("//ä[@id=]", "at character 9"),
        ("1) or (1", "at character 2"),
        ("//a\x00", "control character"),
        ("//nothing[q:a]", "prefix 'q' at character 11"),
        ("//nothing[ends-with(., 'a')]", r"calls ends-with\(\) at character 11"),
        ("keep(1)", r"calls keep\(\)"),
        ("//nothing[@id = $id]", "variable at character 17"),
        ("count(1)", "cannot be evaluated: invalid type"),
    ],
)
def test_a_bad_xpath_fails_whatever_the_document_holds(expression, message):
    with pytest.raises(QueryError, match=message):
        single("<a/>", expression)


def test_matches_stop_at_the_result_limit():
    with pytest.raises(QueryError, match="result limit of 100 bytes"):
        every("<a>" * 20 + "x" * 50 + "</a>" * 20, "//a", most_bytes=100)
