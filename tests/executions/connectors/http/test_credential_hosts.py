"""A credential goes to a host from a run's data only if that is registered or matches a pattern."""

import re

import pytest
from django.core.exceptions import ValidationError

from tests.support.api import stored_credential, stored_machine
from tests.support.data_steps import side_by_side
from tests.support.engine import set_global
from tests.support.http import Answer, HttpServer
from workflows.host_patterns import matches, validate_patterns


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("*.corp.example", "a.corp.example A.b.Corp.Example.", "corp.example xcorp.example a.corp.example.x"),
        ("web*", "web web01", "web.other.example aweb"),
        ("web*.corp.example", "web1.corp.example", "web.x.corp.example x.web1.corp.example"),
        ("10.0.0.0/8", "10.2.3.4", "11.0.0.1 10.0.0.1.example ::1"),
        ("fd00::1", "[fd00:0::1]", "fd00::2"),
        ("*", "a a.b 10.0.0.1", ""),
    ],
)
def test_patterns(pattern, fitting, others):
    validate_patterns(pattern)
    assert [host for host in f"{fitting} {others}".split() if matches(pattern, host)] == fitting.split()


@pytest.mark.parametrize(
    "pattern", ["https://a.example", "a.example:443", "a.example/x", "10.0.0.*", "a..b", "*."]
)
def test_what_is_no_pattern_is_refused_by_name(pattern):
    with pytest.raises(ValidationError, match=re.escape(pattern)):
        validate_patterns(f"ok.example, {pattern}")


def test_only_a_written_registered_or_matching_host_gets_the_credential(transactional_db):
    plain = {"credentialId": str(stored_credential().pk)}
    matching = {"credentialId": str(stored_credential("Matching", host_patterns="a.example, local*").pk)}
    with HttpServer() as server, HttpServer() as other:
        server.on("*", "ok")
        other.on("*", "ok")
        server.on("/moved", Answer(307, headers={"Location": other.url("/there")}))
        set_global("base", server.url("", "localhost"))
        inputs = {"host": "localhost", "path": "/joined", "url": server.url("/no", "localhost")}
        refused = {
            "host": {"url": server.url("/no", "{{manual.host}}"), **plain},
            "whole": {"url": "{{manual.url}}", **plain},
            "fronted": {"url": server.url("/no"), "headers": {"Host": "{{manual.host}}"}, **plain},
            "lines": {"url": server.url("/no"), "headers": "Host: {{manual.host}}", **plain},
            "proxied": {"url": server.url("/no"), "proxyMode": "custom", **plain}
            | {"proxyAddress": other.url(host="{{manual.host}}")},
        }
        stored_machine(name="localhost", hostname="elsewhere.invalid")
        finished = side_by_side(
            "restApi",
            inputs,
            written={"url": server.url("/written/{{manual.host}}"), "headers": "Host: a.example", **plain},
            shared={"url": "{{globals.base}}{{manual.path | raw}}", **plain},
            matching={"url": server.url("/matching", "{{manual.host}}"), **matching},
            moved={"url": server.url("/moved"), **plain},
            **refused,
        )
        finished.execution.workflow.delete()
        stored_machine(name="Registered", hostname="LocalHost")
        side_by_side("restApi", inputs, it={"url": server.url("/registered", "{{manual.host}}"), **plain})

    for name in refused:
        assert "not sent to 'localhost', since that host comes from the run's data" in finished[name].error
    signed = {request.path for request in server.requests if "Authorization" in request.headers}
    assert signed == {"/written/localhost", "/joined", "/matching", "/moved", "/registered"}
    assert [(each.path, "Authorization" in each.headers) for each in other.requests] == [("/there", False)]
