import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from executions.connectors.queries.answers import Answer
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonpath_query import answer
from executions.connectors.queries.sources import File, Inline
from workflows.definition.values import MISSING

SERVERS = json.dumps(
    {
        "servers": [
            {"id": 1, "name": "Web-01", "up": True, "load": 0.5, "tags": ["eu", "web"], "port": "443"},
            {"id": 2, "name": "db-01", "up": False, "load": 2, "tags": ["us"], "owner": None},
            {"id": 3, "name": "web-02", "up": 1, "tags": [], "port": "80", "owner": {"name": "Ada"}},
        ],
        "name": "estate",
        "busy": 1,
    }
)


def single(document, expression):
    source = Inline(document) if isinstance(document, str) else document
    return answer(source, expression, every_match=False, most_bytes=10**6)


def every(document, expression, most_bytes=10**6):
    return answer(Inline(document), expression, every_match=True, most_bytes=most_bytes)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ('"Grüße"', "Grüße"),
        ("null", ""),
        ("true", "true"),
        ("9.99", "9.99"),
        ("1.10", "1.10"),
        ("1E+3", "1000"),
        ("NaN", "NaN"),
        pytest.param("9" * 4000, "9" * 4000, id="4000 digits"),
        ('"2026-03-01T08:00:00.000+01:00"', "2026-03-01T08:00:00.000+01:00"),
        ('{ "b" : [ 1.0, "ä\\n", null ] }', '{"b":[1.0,"ä\\n",null]}'),
    ],
)
def test_a_single_value_keeps_every_digit(written, shown):
    assert single(f'{{"a": {written}}}', "$.a").text == shown


def test_no_match_is_an_empty_answer():
    assert single(SERVERS, "$.nothing") == Answer(MISSING, 0)
    assert every(SERVERS, "$.nothing") == Answer([], 0)


def test_several_matches_fail_in_single_mode():
    with pytest.raises(QueryError, match=r"several matches.*resultMode"):
        single(SERVERS, "$..name")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("$..name", ["Web-01", "db-01", "web-02", "Ada", "estate"]),
        ("servers[0].id", [1]),
        ("$.servers.[1].id", [2]),
        ("$['servers'][0,2]['id','port']", [1, "443", 3, "80"]),
        ("$.servers[-1:].id", [3]),
        ("$.servers[::-1].id", [3, 2, 1]),
        ("$.servers[2].owner.*", ["Ada"]),
        ("$.servers[2].owner[*]", []),
        ("$.servers.*", []),
        ("$.name[0:2]", []),
        ("$.servers[2].owner..*", [{"name": "Ada"}, "Ada"]),
        ("$..[?(@.name == 'estate')].busy", [1]),
        ("$.servers[*].tags[?(@ == 'us')]", ["us"]),
    ],
)
def test_paths_select_as_in_json_net(expression, expected):
    found = every(SERVERS, expression)

    assert (json.loads(found.text), found.count) == (expected, len(expected))


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("@.up==true", [1]),
        ("@.up == 1", [3]),
        ("@.id === 2.0", [2]),
        ("@.id !== 2", [1, 3]),
        ("@.id <> 2", [1, 3]),
        ("@.load != 2", [1]),
        ("@.owner", [2, 3]),
        ("@.owner == null", [2]),
        ("@.owner != null", [3]),
        ("@.port == 80", []),
        ("@.port > 100", [1]),
        ("@.name > 'c'", [2, 3]),
        ("@.load >= $.busy", [2]),
        ("@.tags[*] == 'web'", [1]),
        ("@.tags[?($.busy == 1)]", [1, 2]),
        ("@.name =~ /eb-/", [1, 3]),
        ("@.name =~ /^web/i", [1, 3]),
        ("@.name =~ '/^(?<kind>db)/'", [2]),
        ("@.id =~ /1/", []),
        ("@.id == 1 || @.id > 1 && @.port", [1, 3]),
        ("@.id == 1 && (@.port || @.id == 2)", [1]),
        ("@.owner < 5", []),
    ],
)
def test_filters_compare_as_in_json_net(condition, ids):
    assert json.loads(every(SERVERS, f"$.servers[?({condition})].id").text) == ids


@pytest.mark.parametrize(
    ("expression", "ids"),
    [
        ("$.servers[-1].id", [3]),
        ('$.servers[?(@.name == "db-01")].id', [2]),
        ("$.servers[?((@.id == 1 && @.port) || @.id == 2)].id", [1, 2]),
        ("$.servers[?(!@.port)].id", [2]),
    ],
)
def test_some_paths_that_json_net_fails_on_have_their_plain_meaning(expression, ids):
    assert json.loads(every(SERVERS, expression).text) == ids


@pytest.mark.parametrize("name", ["@odata", "$id", "1", "true", "in", "a-b", "a:b", "_x", "größe", "#text"])
@pytest.mark.parametrize("form", ["$.{}", "$..{}", "{}", "$['{}']"])
def test_names_need_no_quotes(name, form):
    assert single(json.dumps({name: 7}), form.format(name)).text == "7"


def test_long_ids_are_compared_exactly():
    found = every("[9007199254740992, 9007199254740993]", "$[?(@ == 9007199254740993)]")

    assert found.text == "[9007199254740993]"


def test_a_document_that_is_a_string_is_not_parsed_twice():
    assert single('"[1"', "$").text == "[1"


def test_comments_trailing_commas_and_raw_line_breaks_are_read():
    document = '{ // the site\n "url": "http://x/*y*/,]", /* old */ "lines": ["a\nb", ], /* end */ }'

    assert single(document, "$").text == '{"url":"http://x/*y*/,]","lines":["a\\nb"]}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.json").write_bytes('{"a": "Grüße"} // note\r\n'.encode(encoding))

    assert single(File(tmp_path / "a.json"), "$.a").text == "Grüße"


def test_a_file_is_read_in_the_step_s_encoding_or_refused(tmp_path):
    (path := tmp_path / "a.json").write_bytes('{"a": "Łódź"}'.encode("cp1250"))

    assert single(File(path, "windows-1250"), "$.a").text == "Łódź"
    with pytest.raises(QueryError, match=r"a\.json' is not UTF-8 text \(at byte 8\)"):
        single(File(path, "utf-8"), "$.a")


def test_a_filter_does_not_order_text_and_a_number():
    with pytest.raises(QueryError, match='cannot order "Web-01" and 5'):
        every(SERVERS, "$.servers[?(@.name > 5)]")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (" \n", "The content is empty"),
        ('{"a": 1', "cut off at line 1, column 8"),
        ('/* one\ntwo */ {"a": oops}', "Expecting value at line 2, column 14"),
        ("[1] [2]", "Extra data at line 1, column 5"),
        pytest.param("9" * 5000, "limit of 4,300 digits", id="5000 digits"),
        ("[,]", "Expecting value"),
        pytest.param("[" * 65 + "]" * 65, "limit is 64 levels", id="65 levels"),
        pytest.param("[" * 100_000, "limit is 64 levels", id="100000 levels"),
    ],
)
def test_bad_json_names_cause_and_place(document, message):
    with pytest.raises(QueryError, match=message):
        single(document, "$")


def test_64_levels_are_allowed():
    assert single("[" * 64 + "]" * 64, "$").count == 1


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("$.a[", "ends too early"),
        ("$.", "ends too early"),
        ("$[?(@.a && @.b || @.c)]", "needs parentheses, at character 9"),
        ("$.a[0]b", "unexpected 'b' at character 7"),
        ("$.a[?(@.b = 1)]", "unexpected '=' at character 11"),
        ("$.a[?(@.b 1)]", "unexpected '1' at character 11"),
        ("$.a[0,'b']", "either names or indexes"),
        ("$.a[?(@ =~ /(/)]", "not a valid regular expression.* at character 12"),
        ("$.a[?(@ =~ 1)]", "needs a pattern"),
        pytest.param("$" + "[?(@" * 500 + ")]" * 500, "nested too deeply", id="500 filters"),
    ],
)
def test_a_bad_path_names_cause_and_place(expression, message):
    with pytest.raises(QueryError, match=message):
        single("{}", expression)


def test_matches_stop_at_the_result_limit():
    assert every("[1,2]", "$[*]", most_bytes=5).text == "[1,2]"
    with pytest.raises(QueryError, match="result limit of 4 bytes"):
        every("[1,2]", "$[*]", most_bytes=4)


PIECES = ["$", ".", "..", "*", "[", "]", "[?(", ")]", "(", ")", "@", "servers", "'id'", "1", "-1", "1e9", ":"]
PIECES += [",", "==", "<", "=~", "&&", "!", "/a/", "null", " ", "'", "\\"]


@settings(deadline=None, max_examples=500)
@given(st.sampled_from(["", "$.servers[", "$.servers[?(@.id"]), st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_expression_gives_json_or_a_message(start, pieces):
    try:
        found = every(SERVERS, start + "".join(pieces))
    except QueryError as error:
        found = error

    if isinstance(found, QueryError):
        assert "TOKEN_" not in str(found)
    else:
        assert len(json.loads(found.text)) == found.count
