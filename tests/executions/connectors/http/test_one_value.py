"""A random value reaches a real receiver as exactly that one value, or the step fails and names it."""

import random
import re
from decimal import Decimal
from html.parser import HTMLParser
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

from tests.support.definitions import graph, node, trigger
from tests.support.engine import run
from tests.support.http import HttpServer
from tests.support.smtp import SmtpServer
from workflows.definition.values import MISSING, parse, parse_or_missing, to_text

BITS = [
    *"\"'\\/?#&=+%;:@<>[]{}., \t\r\nüß€中😀\u2028\x85",
    *("..", "%2e", "%41", "]]>", "<!--", "&amp;", "</p>", "$(a)", "{{run.id}}", '","x":"', "\r\n", "007"),
]
EDGES = ["", "..", None, [], [1], 2**70, Decimal("12345678901234567.890"), "]]", "a\x1b", "\0", '{"a": 1}']


def random_value(draw, depth=0):
    kind = draw.random()
    if kind < 0.2 and depth < 2:
        items = [random_value(draw, depth + 1) for _ in range(draw.randrange(3))]
        return items if kind < 0.1 else {draw.choice(BITS): item for item in items}
    if kind < 0.3:
        return draw.choice([True, None, draw.getrandbits(80), Decimal(f"{draw.getrandbits(60)}.{2**40}")])
    any_character = chr(draw.choice([draw.randrange(0xA0, 0xD800), draw.randrange(0x10000, 0x110000)]))
    return "".join(draw.choices([*BITS, any_character], k=draw.randrange(1, 8)))


def pairs(text):
    return parse_qsl(text, keep_blank_values=True, errors="strict")


def in_url(request):
    url = urlsplit(request.target)
    return [unquote(segment) for segment in url.path.split("/")[2:]], pairs(url.query)


def in_xml(request):
    root = ElementTree.fromstring(request.body)
    return root.attrib, [(child.text or "", len(child)) for child in root]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        self.text += data


def post(content_type, body):
    return {"method": "POST", "headers": {"Content-Type": content_type}, "body": body}


def is_no_json(value):
    return isinstance(value, str) and parse_or_missing(value) is MISSING


# The step's settings, with § for the template; what the receiver reads; what it must read; what may fail.
PLACES = {
    "url": (
        {"url": "/§/end?a=§&z=1"},
        in_url,
        lambda value, text: ([text, "end"], [("a", text), ("z", "1")]),
        lambda value, text: text in ("", ".", ".."),
    ),
    "quoted": (
        post("application/json", '{"a": "§", "z": 1}'),
        lambda request: parse(request.body),
        lambda value, text: {"a": text, "z": 1},
        lambda value, text: False,
    ),
    "bare": (
        post("application/json", "[§, 1]"),
        lambda request: parse(request.body),
        lambda value, text: [parse(value) if isinstance(value, str) else value, 1],
        lambda value, text: is_no_json(value),
    ),
    "form": (
        post("application/x-www-form-urlencoded", "a=§&z=1"),
        lambda request: pairs(request.body.decode("ascii")),
        lambda value, text: [("a", text), ("z", "1")],
        lambda value, text: False,
    ),
    "xml": (
        post("text/xml", "<r a=\"§\" b='§'><t>§</t><c><![CDATA[§>]]></c></r>"),
        in_xml,
        lambda value, text: ({"a": text, "b": text}, [(text, 0), (text + ">", 0)]),
        lambda value, text: re.search("[\0\x1b]", text),
    ),
}


def test_a_value_arrives_as_exactly_one_value_or_fails_by_name(transactional_db, settings):
    draw = random.Random(16)
    values = [*EDGES, *(random_value(draw) for _ in range(20))]
    with HttpServer() as web, SmtpServer() as mail:
        mail.use(settings)
        web.on("*", "")
        steps = []
        for number in range(len(values)):
            template = f"{{{{manual.values[{number}]}}}}"
            for place, (config, *_) in PLACES.items():
                filled = {key: each.replace("§", template) for key, each in config.items() if "§" in each}
                url = web.url(f"/{place}{number}{filled.get('url', '')}")
                steps.append(node(f"{place}{number}", "restApi", config | filled | {"url": url}))
            page = '<p title="§">§</p>'.replace("§", template)
            letter = {"to": "a@example.test", "subject": f"mail{number}", "body": page, "isHtml": True}
            steps.append(node(f"mail{number}", "emailNotification", letter))
        edges = [f"start>{step['id']}" for step in steps]
        finished = run(graph([trigger(), *steps], *edges), {"values": values})

    received = {request.target.split("/")[1]: request for request in web.requests}
    received |= {each.message["Subject"]: Page(each.text) for each in mail.mails}
    in_mail = (
        None,
        lambda page: (page.tags, page.text),
        lambda value, text: ([("p", [("title", text)])], text + "\n"),
        lambda value, text: "\0" in text,
    )
    for place, (_, read, expected, must_fail) in (PLACES | {"mail": in_mail}).items():
        for number, value in enumerate(values):
            name, text = f"{place}{number}", to_text(value)
            if must_fail(value, text):
                assert name not in received, (name, value)
                assert f"{{{{manual.values[{number}]}}}}" in finished[name].error, (name, value)
            else:
                assert finished[name].status == "Succeeded", (name, value, finished[name].error)
                assert read(received[name]) == expected(value, text), (name, value)
