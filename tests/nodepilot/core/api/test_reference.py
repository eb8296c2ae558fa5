import re

import pytest
from django.contrib.staticfiles import finders
from django.core.management import call_command
from drf_spectacular.drainage import reset_generator_stats

from tests.support.api import Api, api_calls


@pytest.fixture
def document(make_user):
    return Api(make_user(None)).get("/schema").json()


def test_the_document_is_valid_and_made_without_warnings(tmp_path):
    reset_generator_stats()

    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")

    assert "NodePilot API" in (tmp_path / "schema.yml").read_text(encoding="utf-8")


def test_every_route_is_described(document):
    described = {(method.upper(), path) for path, item in document["paths"].items() for method in item}
    served = {(method, "/api" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)) for method, route in api_calls()}

    assert described == served - {("GET", "/api/schema"), ("GET", "/api/docs")}


def test_every_operation_has_a_typed_answer_and_the_error_shape(document):
    for path, item in document["paths"].items():
        for operation in item.values():
            answers = operation["responses"]
            successes = [answers[status] for status in answers if status.startswith("2") and status != "204"]
            assert "application/problem+json" in answers["default"]["content"], path
            assert successes or "204" in answers, path
            schemas = [each["content"]["application/json"]["schema"] for each in successes]
            assert all("$ref" in str(each) or each.get("items") == {"type": "string"} for each in schemas), (
                path
            )


def test_the_page_loads_only_our_own_files_and_has_nothing_inline(client, make_user):
    client.force_login(make_user(None))

    response = client.get("/api/docs")

    assert "unsafe" not in response["Content-Security-Policy"]
    assert not re.search(r"<style|style=|<script(?![^>]* src=)", response.text)
    urls = re.findall(r'(?:src|<link [^>]*href)="(.*?)"', response.text)
    assert urls
    assert all(url.startswith("/static/") and finders.find(url.removeprefix("/static/")) for url in urls)


def test_a_browser_that_is_not_signed_in_is_sent_to_the_login(client, db):
    response = client.get("/api/docs", headers={"Accept": "text/html"})

    assert response["Location"] == "/admin/login/?next=/api/docs"
