import base64

import pytest

from executions import verbs
from executions.cluster.inline import driving
from nodepilot.core.errors import Forbidden
from tests.support.api import stored_credential, stored_machine
from tests.support.data_steps import NO_JSON, problems_of, side_by_side
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, step_reaches, wait_until
from tests.support.http import HANG, HANG_UP, Answer, HttpServer
from workflows.definition.catalog import catalog
from workflows.definition.structure import read_graph
from workflows.uses import approve

PASSWORD = "s3cret-pa55word"
TWICE = {"retry": {"maxAttempts": 2, "initialDelayMs": 0}}


@pytest.fixture
def server(transactional_db):
    with HttpServer() as made:
        yield made


def sent_to(server, path):
    return [request for request in server.requests if request.path == path]


def test_answers_become_output_params_and_json(server):
    gone = server.on("/gone", Answer(404, {"why": "deleted"}))
    finished = side_by_side(
        "restApi",
        ok={"url": server.on("/ok", {"id": 1})},
        text={"url": server.on("/text", "plain")},
        empty={"url": server.on("/empty", Answer(204))},
        missing={"url": gone},
        accepted={"url": gone, "acceptStatus": [404]},
        broken={"url": server.on("/broken", Answer(500)), "acceptStatus": "4xx, 301-302", **TWICE},
        moved={"url": server.on("/moved", Answer(302, headers={"Location": "/ok"})), "acceptStatus": 302},
    )

    ok, missing, broken = finished["ok"], finished["missing"], finished["broken"]
    assert (ok.output, ok.params["statusCode"], ok.json) == ('HTTP 200 OK\n{"id": 1}', 200, {"id": 1})
    assert ok.params["responseHeaders"]["content-type"] == "application/json"
    assert (finished["text"].json, finished["empty"].json) == (NO_JSON, None)
    assert missing.error == f'GET {gone} answered HTTP 404 NotFound: {{"why": "deleted"}}'
    assert (missing.output.split("\n")[0], missing.params["statusCode"]) == ("HTTP 404 NotFound", 404)
    assert (finished["accepted"].status, finished["accepted"].json) == ("Succeeded", {"why": "deleted"})
    assert (broken.status, broken.error, broken.attempt_count) == (
        "Failed",
        f"GET {server.url('/broken')} answered HTTP 500 InternalServerError.",
        2,
    )
    assert finished["moved"].params["statusCode"] == 302


def test_values_stay_text_in_query_body_and_headers(server):
    value = 'a&b="ü" #1'
    server.on("*", "")
    finished = side_by_side(
        "restApi",
        {"v": value, "lines": "1\r\nX-More: 2"},
        post={
            "url": server.url("/post?keep=%7e&q=old"),
            "method": "post",
            "query": {"q": "{{manual.v}}", "ids": [1, 2], "none": None},
            "body": {"name": "{{manual.v}}"},
            "headers": "X-One: a:b\r\n\r\nx-two: 2",
        },
        form={
            "url": server.url("/form"),
            "method": "PUT",
            "body": "a=1",
            "headers": {"content-type": "text/plain"},
        },
        get={"url": server.url("/get"), "body": {}, "headers": [{"name": "X-Old", "value": "1"}]},
        split={"url": server.url("/split"), "headers": {"X-One": "{{manual.lines}}"}},
    )

    (post,), (form,), (get,) = (sent_to(server, path) for path in ("/post", "/form", "/get"))
    assert post.target == "/post?keep=%7e&q=a%26b%3D%22%C3%BC%22%20%231&ids=1&ids=2"
    assert (post.json, post.headers["X-One"], post.headers["X-Two"]) == ({"name": value}, "a:b", "2")
    assert post.headers["Content-Type"].startswith("application/json")
    assert (form.body, form.headers.get_all("Content-Type")) == (b"a=1", ["text/plain"])
    assert (get.body, get.headers["X-Old"]) == (b"", None)
    assert ("line break" in finished["split"].error, sent_to(server, "/split")) == (True, [])


def test_nothing_is_sent_that_would_lack_a_field_or_its_body(server):
    url, form = server.on("/lacking", ""), {"Content-Type": "application/x-www-form-urlencoded"}
    finished = side_by_side(
        "restApi",
        {"v": {"none": None, "empty": []}, "verb": "GET"},
        none={"url": url, "query": {"owner": "{{manual.v.none}}"}},
        empty={"url": url, "query": {"ids": "{{manual.v.empty}}"}},
        whole={"url": url, "query": "{{manual.v}}"},
        form={"url": url, "method": "POST", "headers": form, "body": {"owner": "{{manual.v.none}}"}},
        get={"url": url, "method": "{{manual.verb}}", "body": "x"},
        meant={"url": server.on("/meant", ""), "query": {"owner": "{{manual.v.none ?? null}}", "a": 1}},
    )

    assert all("would lack a field" in finished[name].error for name in ("none", "empty", "whole", "form"))
    assert "cannot be sent with GET" in finished["get"].error
    assert [request.target for request in server.requests] == ["/meant?a=1"]


def test_a_write_is_repeated_after_a_server_error_only_if_it_was_turned_away(server):
    attempts = {500: 1, 502: 1, 503: 2}
    steps = {f"s{s}": {"url": server.on(f"/{s}", Answer(s)), "method": "POST", **TWICE} for s in attempts}

    side_by_side("restApi", **steps)

    assert {status: len(sent_to(server, f"/{status}")) for status in attempts} == attempts


def test_only_a_write_that_may_have_arrived_is_in_doubt(server):
    def post(path, *answers, **more):
        return {"url": server.on(path, *answers), "method": "POST", "once": {"key": "ü 1"}, **TWICE, **more}

    finished = side_by_side(
        "restApi",
        refused=post("/refused", Answer(400)),
        crashed=post("/crashed", Answer(500)),
        busy=post("/busy", Answer(503, headers={"Retry-After": "0"})),
        redirected=post("/redirected", Answer(303, headers={"Location": "/nowhere"})),
        silent=post("/silent", HANG, timeoutSeconds=3),
        timed={"url": server.on("/timed", HANG), "method": "POST", "timeoutSeconds": 3, **TWICE},
        gateway={"url": server.on("/gateway", Answer(504)), "method": "POST", **TWICE},
        found={"url": server.on("/found", Answer(302, headers={"Location": "/own?k=1"})), "method": "PUT"}
        | TWICE,
        own_key=post("/own", "", headers={"idempotency-key": "mine"}),
        lost={"url": server.on("/lost", HANG_UP), "method": "POST", **TWICE},
        lost_read={"url": server.on("/lost-read", HANG_UP), **TWICE},
    )

    names = (
        "refused",
        "crashed",
        "busy",
        "redirected",
        "silent",
        "lost",
        "lost_read",
        "timed",
        "gateway",
        "found",
    )
    assert {name: (finished[name].in_doubt, finished[name].attempt_count) for name in names} == {
        **dict.fromkeys(("refused", "lost_read"), (False, 2)),
        **dict.fromkeys(
            ("crashed", "busy", "redirected", "silent", "lost", "timed", "gateway", "found"), (True, 1)
        ),
    }
    assert "redirected to '/own', so its outcome is unknown" in finished["found"].error
    assert len(sent_to(server, "/own")) == 1
    assert sent_to(server, "/crashed")[0].headers["Idempotency-Key"] == "%C3%BC%201"
    assert sent_to(server, "/own")[0].headers.get_all("Idempotency-Key") == ["mine"]


def test_timeout_and_cancel_close_the_connection(server):
    url = server.on("/slow", HANG)
    timed, endless = (
        publish(chain(node("a", "restApi", {"url": url, "method": "POST", **more})), name)
        for name, more in (("Timed", {"timeoutSeconds": 0.3}), ("Endless", {}))
    )

    with driving():
        execution = verbs.start(None, endless)
        wait_until(lambda: server.requests)
        verbs.cancel(None, execution)
        cancelled = finish(execution)
        assert server.abandoned.wait(30)
        timed_out = finish(verbs.start(None, timed))

    assert cancelled.status == "Cancelled"
    assert cancelled["a"].error == f"POST {url}: It had been sent, so it may have taken effect."
    assert timed_out["a"].error.startswith("Timed out after 0.3 seconds.")


def test_retry_after_is_waited_for_within_limits(server):
    def later(value, status=429):
        return Answer(status, "Slow down", {"Retry-After": value})

    finished = side_by_side(
        "restApi",
        post={"url": server.on("/post", later("0"), "done"), "method": "POST", "once": {"key": "k"}},
        dated={"url": server.on("/dated", later("Wed, 21 Oct 2015 07:28:00 GMT", 503), "done")},
        forever={"url": server.on("/forever", later("0"))},
        too_long={"url": server.on("/long", later("301"))},
        nonsense={"url": server.on("/nonsense", later("soon"))},
    )

    assert [finished[name].output for name in ("post", "dated")] == ["HTTP 200 OK\ndone"] * 2
    assert (len(sent_to(server, "/forever")), "after 5 waits" in finished["forever"].error) == (6, True)
    assert "301 seconds, more than maxRetryAfterSeconds" in finished["too_long"].error
    assert finished["nonsense"].error.endswith("HTTP 429 TooManyRequests: Slow down")


def test_a_step_that_waits_says_so_and_can_be_cancelled(server):
    url = server.on("/a", Answer(429, headers={"Retry-After": "200"}))
    workflow = publish(chain(node("a", "restApi", {"url": url})))

    with driving():
        execution = verbs.start(None, workflow)
        waiting = step_reaches(execution, "a", wake_at__isnull=False)
        verbs.cancel(None, execution)
        assert finish(execution).status == "Cancelled"

    assert waiting.reason == "The server answered HTTP 429 TooManyRequests and asks to wait 200 seconds."


def test_pages_are_joined(server):
    def link(url):
        return {"Link": f'<{url}>; title="a, b"; rel="next last", </first>; rel=prev'}

    def by_offset(request):
        offset = int(request.query.get("skip", 0))
        return {"data": {"list": [1, 2, 3][offset : offset + 2]}, "total": 3}

    pause = Answer(429, headers={"Retry-After": "0"})
    offset = {"pagination": "offset", "offsetParameter": "skip", "itemsPath": "data.list"}
    finished = side_by_side(
        "restApi",
        link={
            "url": server.on("/link", Answer(200, [1], link("?p=2,3")), pause, [2, 3]),
            "pagination": "link",
        },
        odata={"url": server.on("/odata", {"value": [1, 2], "@odata.nextLink": "/odata?n"}, {"value": [3]})}
        | {"pagination": "link", "itemsPath": "value", "nextPath": "@odata.nextLink"},
        offset={"url": server.on("/offset", by_offset) + "?limit=50", **offset},
        total={"url": server.on("/total", by_offset), "totalPath": "total", **offset},
        cursor={"url": server.on("/cursor", {"i": [], "next": "a b"}, {"i": [1, 2, 3], "next": None})}
        | {"pagination": "cursor", "itemsPath": "i", "cursorPath": "next"},
        empty={"url": server.on("/empty", []), "pagination": "offset"},
    )

    names = ("link", "odata", "offset", "total", "cursor")
    assert [finished[name].json for name in names] == [[1, 2, 3]] * 5
    assert [finished[name].params["pages"] for name in names] == [2, 2, 3, 2, 2]
    assert [each.target for each in sent_to(server, "/link")] == ["/link", "/link?p=2,3", "/link?p=2,3"]
    assert sent_to(server, "/offset")[-1].query == {"limit": "50", "skip": "3"}
    assert (sent_to(server, "/cursor")[-1].query, finished["empty"].json) == ({"cursor": "a b"}, [])


def test_a_method_that_expands_to_nothing_is_not_taken_for_get(server):
    finished = side_by_side("restApi", {"verb": ""}, call={"url": server.url(), "method": "{{manual.verb}}"})

    assert ("{{manual.verb}} is empty" in finished["call"].error, server.requests) == (True, [])


def test_a_list_is_whole_or_the_step_fails(server):
    with HttpServer() as other:
        away = Answer(200, [1], {"Link": f"<{other.url()}>; rel=next"})
        finished = side_by_side(
            "restApi",
            endless={"url": server.on("/endless", lambda request: [request.target]), "maxPages": 3}
            | {"pagination": "offset"},
            stuck={"url": server.on("/stuck", [1]), "pagination": "offset"},
            broken={
                "url": server.on("/broken", [1], Answer(404)),
                "pagination": "offset",
                "acceptStatus": 404,
            },
            short={"url": server.on("/short", {"i": [1], "n": 3}, {"i": [], "n": 3})}
            | {"pagination": "offset", "itemsPath": "i", "totalPath": "n"},
            odd={"url": server.on("/odd", {"error": 1}), "pagination": "link", "itemsPath": "items"},
            away={"url": server.on("/away", away), "pagination": "link", "headers": {"X-Key": "k"}},
        )

    assert "more than 3 pages" in finished["endless"].error
    assert "Page 2 is empty after 1 items, but the total is 3" in finished["short"].error
    assert "Page 2 repeats" in finished["stuck"].error
    assert "answered HTTP 404 NotFound for page 2" in finished["broken"].error
    assert finished["odd"].error == f"GET {server.url('/odd')}: Page 1 has no list at 'items'."
    assert ("another origin" in finished["away"].error, other.requests) == (True, [])


def test_a_credential_is_sent_masked_and_only_where_it_may_go(server):
    free = str(stored_credential(domain="CORP").pk)
    tied = stored_credential("Tied", is_restricted=True)
    tied.machines.add(stored_machine(hostname="127.0.0.1"))
    server.on("*", lambda request: request.headers["Authorization"])
    bearer = {"credentialId": str(tied.pk), "authentication": "Bearer"}

    with HttpServer() as proxy:
        finished = side_by_side(
            "restApi",
            {"host": "localhost", "nothing": ""},
            basic={"url": server.url("/basic"), "credentialId": free, "headers": {"authorization": "old"}},
            bearer={"url": server.url("/bearer"), **bearer},
            elsewhere={"url": server.url("/no", "{{manual.host}}"), **bearer},
            fronted={"url": server.url("/no"), "headers": {"Host": "{{manual.host}}"}, **bearer},
            proxied={
                "url": server.url("/no"),
                "proxyMode": "custom",
                "proxyAddress": proxy.url(host="localhost"),
            }
            | bearer,
            blank={"url": server.url("/no"), "credentialId": "{{manual.nothing}}"},
        )

    login = base64.b64encode(f"CORP\\svc:{PASSWORD}".encode()).decode()
    assert sent_to(server, "/basic")[0].headers.get_all("Authorization") == [f"Basic {login}"]
    assert sent_to(server, "/bearer")[0].headers["Authorization"] == f"Bearer {PASSWORD}"
    assert finished["bearer"].output == "HTTP 200 OK\nBearer ***"
    assert "***" in finished["basic"].output
    assert all(
        "not sent to 'localhost'" in finished[name].error for name in ("elsewhere", "fronted", "proxied")
    )
    assert "expanded to nothing" in finished["blank"].error
    assert sent_to(server, "/no") == proxy.requests == []


def test_a_wrong_password_costs_one_logon(server):
    credential = stored_credential()
    config = {"url": server.on("/a", Answer(401)), "credentialId": str(credential.pk), **TWICE}

    finished = side_by_side("restApi", a=config, b=config, c=config)

    assert len(server.requests) == 1
    assert all("on hold" in finished[name].error for name in "abc")


def test_publishing_takes_the_right_to_use_the_credential(make_user):
    config = {"url": "https://api.invalid", "credentialId": str(stored_credential().pk)}
    graph = read_graph(chain(node("a", "restApi", config)), catalog)

    with pytest.raises(Forbidden, match="use the credential"):
        approve(make_user("Viewer"), graph, "publish")


def test_mistakes_in_the_settings_are_named():
    config = {"url": "api.invalid", "method": "GET /", "acceptStatus": "40", "headers": "no colon"}

    assert problems_of("restApi", config | {"pagination": "cursor", "proxyMode": "custom"}).keys() == {
        f"config.{key}" for key in (*config, "cursorPath", "proxyAddress")
    }
    assert problems_of("restApi", {"url": "{{manual.url}}", "acceptStatus": ["{{manual.status}}"]}) == {}


def test_a_value_cannot_add_a_header_to_those_written_as_text(server):
    url = server.on("/", "")
    finished = side_by_side(
        "restApi",
        {"lines": "1\nX-Role: admin", "quoted": '1", "X-Role": "admin', "token": "t\n", "all": "A: 1\nB: 2"},
        lines={"url": url, "headers": "X-Id: {{manual.lines}}"},
        quoted={
            "url": server.on("/quoted", ""),
            "method": "POST",
            "headers": '{"X-Id": "{{manual.quoted}}", "Content-Type": "application/x-www-form-urlencoded"}',
            "body": "a={{manual.quoted}}",
        },
        meant={"url": url, "headers": "X-Id: {{manual.token}}\n{{manual.all}}"},
    )

    (meant,), (quoted,) = sent_to(server, "/"), sent_to(server, "/quoted")
    assert [meant.headers[name] for name in ("X-Id", "A", "B", "X-Role")] == ["t", "1", "2", None]
    assert (quoted.headers["X-Id"], quoted.headers["X-Role"]) == ('1", "X-Role": "admin', None)
    assert quoted.body == b"a=1%22%2C%20%22X-Role%22%3A%20%22admin"
    assert finished["lines"].error.startswith("The value of {{manual.lines}} holds a line break")
