"""What a restApi step sends and reads: forms, charsets, bytes, headers, paths and its validation."""

from decimal import Decimal
from email import message_from_bytes, policy

import pytest

from executions.activities.data.rest.answers import Content
from executions.activities.data.rest.bodies import encoded
from executions.activities.data.rest.config import RestConfig
from executions.activities.data.rest.paging import Pages
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import Reply, Request
from tests.support.data_steps import problems_of
from tests.support.definitions import graph, node, trigger
from tests.support.engine import run, set_global
from tests.support.http import Answer, HttpServer
from workflows.definition.validation import validate
from workflows.definition.values import compact

FORM = "application/x-www-form-urlencoded"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>Köln</a>'


def test_a_body_is_sent_in_the_form_and_charset_of_its_type():
    for body, content_type, expected in (
        ({"n": Decimal("12345678901234567.89")}, "application/vnd.api+json", b'{"n":12345678901234567.89}'),
        ({"a": "+&ü", "l": [1, True], "no": None}, FORM, b"a=%2B%26%C3%BC&l=1&l=true"),
        ({"a": "ü"}, f"{FORM}; charset=ISO-8859-1", b"a=%FC"),
        ({"a": "ü"}, 'application/json; Charset="utf-16le"', '{"a":"ü"}'.encode("utf-16-le")),
        ([{"a": 1}, 2], "application/x-ndjson", b'{"a":1}\n2\n'),
        (LATIN_XML, "text/xml", LATIN_XML.encode("latin-1")),
        (LATIN_XML, "text/xml; charset=utf-8", LATIN_XML.encode()),
    ):
        assert encoded(body, content_type) == (expected, content_type)


def test_an_object_becomes_the_fields_of_a_multipart_form():
    body, content_type = encoded({"a": "ü\r\n--", "b": [1, 2]}, "multipart/form-data")

    parts = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=policy.HTTP)
    assert [
        (part.get_param("name", header="content-disposition"), part.get_payload(decode=True).decode())
        for part in parts.iter_parts()
    ] == [("a", "ü\r\n--"), ("b", "1"), ("b", "2")]


def test_a_body_that_does_not_fit_its_type_is_refused():
    for body, content_type, why in (
        ({"a": 1}, "application/xml", "cannot be sent as application/xml"),
        ([1], FORM, "must be an object"),
        ({"a": "€"}, f"{FORM}; charset=latin-1", "U\\+20AC, which LATIN-1 cannot carry"),
        ("a", "text/plain; charset=nonsense", "unknown charset 'nonsense'"),
    ):
        with pytest.raises(OutboundError, match=why):
            encoded(body, content_type)


def reply(body, **headers):
    return Reply(Request("GET", "http://api.invalid/"), 200, headers, body)


def test_an_answer_is_read_in_its_charset_or_not_at_all():
    def read(body, content_type="", encoding=""):
        return Content.of(reply(body, **{"content-type": content_type}), encoding)

    assert read(LATIN_XML.encode("latin-1"), "application/xml").text == LATIN_XML
    assert read(b"K\xf6ln \x80", encoding="cp1252").text == "Köln €"
    assert read("ö".encode(), "text/plain; charset=utf-8", "cp1252").text == "ö"
    assert read(b"\xf6", "text/plain; charset=utf-8", "cp1252").text == "ö"
    assert "is not UTF-8 text (at byte 2)" in read(b"K\xf6ln").problem
    assert "unknown charset 'nonsense'" in read(b"a", "text/plain; charset=nonsense").problem
    assert "is not UTF-8" in read(b"%PDF\xe2\xe3", "application/pdf;charset=ISO-8859-1").problem
    assert "null bytes" in read(PNG, encoding="latin-1").problem


def test_later_steps_read_headers_and_exact_numbers_but_no_bytes(transactional_db):
    numbers = '{"big":12345678901234567.89,"id":1790000000000000002}'
    cookie = "sid=0123456789abcdef; Path=/"
    with HttpServer() as server:
        sink = {"url": server.on("/sink", ""), "method": "POST"}
        answer = Answer(200, numbers, {"ETag": '"7"', "Set-Cookie": cookie})
        headers = {"If-Match": "{{get.param.responseHeaders.ETag}}"}
        headers["X-Cookie"] = "{{get.param.responseHeaders.set-cookie}}"
        nodes = [
            node("get", "restApi", {"url": server.on("/numbers", answer)}),
            node("put", "restApi", sink | {"body": "{{get.json}}", "headers": headers}),
            node("png", "restApi", {"url": server.on("/png", Answer(200, PNG))}),
            node("status", "log", {"message": "{{png.param.statusCode}}"}),
            node("send", "restApi", sink | {"body": "{{png.output}}"}),
            node("cut", "transform", {"expression": "$substringAfter(png.output, '\\n')"}),
            node("json", "restApi", sink | {"body": '{{png.json ?? "none"}}'}),
        ]
        finished = run(
            graph([trigger(), *nodes], "start>get>put>png>status", "png>send", "png>json", "png>cut")
        )

    (sent,) = (each for each in server.requests if each.method == "POST")
    assert (sent.body.decode(), sent.headers["If-Match"], sent.headers["X-Cookie"]) == (
        numbers,
        '"7"',
        cookie,
    )
    assert "0123456789abcdef" not in finished["get"].params_json + finished["put"].input_json
    assert (finished["png"].status, finished["status"].output) == ("Succeeded", "200")
    assert all("is not UTF-8 text" in finished[name].error for name in ("send", "json", "cut"))


def test_a_lookup_whose_answer_is_no_text_proves_nothing(transactional_db):
    with HttpServer() as server:
        lookup = {
            "activityType": "restApi",
            "config": {"url": server.on("/find", b'{"n": "\xf6", "all": []}')},
        }
        write = {
            "url": server.on("/make", Answer(504)),
            "method": "POST",
            "once": {"key": "k", "lookup": lookup},
        }
        step = run(graph([trigger(), node("a", "restApi", write)], "start>a"))["a"]

    assert (step.status, "is not UTF-8 text" in step.error) == ("Failed", True)


def test_an_error_names_the_address_without_its_secrets(transactional_db):
    with HttpServer() as server:
        url = server.on("/hook/part-of-a-secret", Answer(500, "broken"))
        set_global("hook", f"{url}?signature=1", secret=True)
        plain = server.url("/missing?key=hush#x").replace("//", "//me:hush@")
        steps = [node("a", "restApi", {"url": "{{globals.hook}}"}), node("b", "restApi", {"url": plain})]
        finished = run(graph([trigger(), *steps], "start>a", "start>b"))

    assert finished["a"].error == "GET *** answered HTTP 500 InternalServerError: broken"
    assert finished["b"].error == f"GET {server.url('/missing')} answered HTTP 404 NotFound."


def next_url(page, link="", **settings):
    given = {"url": "http://api.invalid/", "pagination": "link", "itemsPath": "items"} | settings
    config, pages = RestConfig.model_validate(given), Pages()
    pages.add(
        reply(compact({"items": [{"next": 1}]} | page).encode(), link=link), config.request(), config, 999
    )
    return pages.next_url.removeprefix("http://api.invalid")


def test_paging_paths_take_the_forms_of_templates():
    page = {"links": [{"href": "/2"}], "@odata.nextLink": "/2", "a b": {"hydra:next": "/2"}}
    paths = (
        "links[0].href",
        "$.links[0]['href']",
        "['@odata.nextLink']",
        "@odata.nextLink",
        "a b.hydra:next",
    )

    assert {next_url(page, nextPath=path) for path in paths} == {"/2"}
    for path in ("links[*].href", "$..href", "links[?(@.rel)]", "links[0"):
        config = {"url": "http://api.invalid", "pagination": "link", "nextPath": path}
        assert problems_of("restApi", config)["config.nextPath"].startswith("must be a path")


def test_a_path_that_finds_nothing_fails_if_the_page_offers_more():
    for page, settings, place in (
        ({"@odata.nextLink": "/2"}, {"nextPath": "nextLink"}, "@odata.nextLink"),
        ({"paging": {"next": "/2"}}, {}, "paging.next"),
        ({"links": [{"rel": "next", "href": "/2"}]}, {"nextPath": "links.href"}, "links.0."),
        ({"has_more": True}, {"pagination": "cursor", "cursorPath": "cursor"}, "has_more"),
        ({}, {"nextPath": "next", "link": "</2>; rel=next"}, "Link header"),
    ):
        with pytest.raises(OutboundError, match=f"offers a next page .*{place}"):
            next_url(page, **settings)
    for page in ({}, {"next": None, "has_more": False}, {"nextRun": "today", "links": [{"rel": "self"}]}):
        assert next_url(page, nextPath="links.next") == ""
    with pytest.raises(OutboundError, match="no URL at 'next'"):
        next_url({"next": {"href": "/2"}}, nextPath="next")


SCRIPT = """
$table = Get-Service |
    ConvertTo-Html -Fragment
$page = "<p>Hi</p>$table"
$rows = $all | ForEach-Object {
    "<tr><td>$_</td></tr>"
}
$name = $env:COMPUTERNAME  # not ConvertTo-Html
$part = [uri]::EscapeDataString($name); $plain = 'a'
$json = @{a = 1} | ConvertTo-Json
$id = (Invoke-RestMethod "https://api.invalid/$part" -Body $json).id
$page
"""


def warned_of(type, config):
    expression = '{"q": $encodeUrlComponent(manual.a), "n": 1}'
    earlier = [node("s", "runScript", {"script": SCRIPT}), node("t", "transform", {"expression": expression})]
    report = validate(graph([trigger(), *earlier, node("a", type, config)], "start>s>t>a"))
    return [each.message.split()[0] for each in report.warnings if each.code.startswith("escaped")]


def test_validation_warns_of_what_would_be_escaped_twice():
    def post(body, **more):
        return warned_of("restApi", {"url": "http://api.invalid", "method": "POST", "body": body} | more)

    marked_up = [
        "{{s.param.table}}",
        "{{s.param.page}}",
        "{{s.param.rows}}",
        "{{s.output}}",
        "{{manual.myHtml}}",
    ]
    harmless = "{{s.param.name}} {{s.param.table | raw}} {{s.error}}"
    mail = {"to": "a@example.test", "body": " ".join([*marked_up, harmless]), "isHtml": True}
    url = "{{s.param.part}}/{{s.param.part}}/{{s.param.id}}/{{s.param.plain}}?a={{t.json.q}}&n={{t.json.n}}"

    assert warned_of("emailNotification", mail) == marked_up
    assert warned_of("emailNotification", mail | {"isHtml": False}) == []
    assert warned_of("emailNotification", mail | {"body": "{{s.param.page}}"}) == []
    assert warned_of("restApi", {"url": url}) == ["{{s.param.part}}", "{{t.json.q}}"]
    assert warned_of("restApi", {"url": "{{globals.a}}{{manual.b}}?{{manual.c}}"}) == [
        "{{manual.b}}",
        "{{manual.c}}",
    ]
    assert post('{"a": {{s.param.json}}, "b": "{{s.param.id}} {{s.param.table}}"}') == []
    assert post('{"a": "{{s.param.json}}"}') == ["{{s.param.json}}"]
    assert post("<a>{{s.param.rows}}<![CDATA[{{s.param.table}}]]></a>") == ["{{s.param.rows}}"]
    assert post("a={{s.param.part}}", headers=f"Content-Type: {FORM}") == ["{{s.param.part}}"]


def test_validation_warns_of_a_default_that_is_escaped_already():
    start = trigger(site="a%20b", note="<b>a</b>", firm="A &amp; B", plain="5% & Al <al@example.test>")
    text = "{{manual.site}}/{{start.param.site}}/{{manual.site | raw}}/{{manual.note}}/{{manual.firm}}"
    text += "/{{manual.plain}}"

    def warned(type, config):
        report = validate(graph([start, node("a", type, config)], "start>a"))
        return [each.message.split()[3] for each in report.warnings if each.code == "escaped-twice"]

    mail = {"to": "a@example.test", "body": text, "isHtml": True}
    in_url = warned("restApi", {"url": f"http://api.invalid/{text}"})
    assert in_url == ["{{manual.site}}", "{{start.param.site}}"]
    assert warned("emailNotification", mail) == ["{{manual.note}}", "{{manual.firm}}"]


def test_validation_names_a_body_that_cannot_be_sent():
    config = {"url": "http://api.invalid", "body": {"a": 1}, "headers": {"Content-Type": "text/xml"}}

    assert problems_of("restApi", config)["config.body"].startswith("cannot be sent with GET")
    assert "cannot be sent as text/xml" in problems_of("restApi", config | {"method": "PUT"})["config.body"]


def test_a_secret_is_masked_in_each_escaped_spelling(transactional_db):
    set_global("word", "first'<\"&\t ü/-last", secret=True)
    with HttpServer() as server:
        post = {"url": server.on("*", "").removesuffix("*") + "/{{globals.word}}", "method": "POST"}
        bodies = ['{"a": "§"}', '<a b="§">§<!--§--></a>', "a=§"]
        configs = [post | {"body": body.replace("§", "{{globals.word}}")} for body in bodies]
        configs.append(configs[-1] | {"headers": {"Content-Type": f"{FORM}; charset=latin-1"}})
        steps = [node(f"s{number}", "restApi", config) for number, config in enumerate(configs)]
        finished = run(graph([trigger(), *steps], "start>s0>s1>s2>s3"))

    assert len(server.requests) == 4
    assert [step.input_json for step in finished.steps.values() if "first" in step.input_json] == []
