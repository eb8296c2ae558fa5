"""Walks every API route and admin view as each of six people."""

import json
import re

import pytest
from django.contrib.messages import ERROR, get_messages
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from nodepilot.core.api.authentication import issue_token
from nodepilot.core.discovery import import_modules_of
from nodepilot.core.models import AuditEntry
from tests.access import table as base
from tests.access.table import OK, SIGN_IN
from tests.access.world import CONFIG, NAME, PEOPLE, SECRET, World
from tests.support.admin import signed_in
from tests.support.api import api_calls

AREAS = import_modules_of("tests.access.areas")
API = [row for area in (base, *AREAS) for row in area.API]
ADMIN_PAGES = [row for area in (base, *AREAS) for row in area.ADMIN_PAGES]


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + re.sub(r"(?<=<app_label>)[\w|]+", "…", str(each.pattern))
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def test_every_route_has_a_row():
    assert set(routes(get_resolver().url_patterns)) == {row.route for row in API + ADMIN_PAGES}
    assert {(method, f"api{route}") for method, route in api_calls()} <= {(r.method, r.route) for r in API}


@pytest.fixture
def world(db, settings, closed_port):
    settings.NODEPILOT_STEP_TEST_PICKUP_SECONDS = 0
    made = World(closed_port)
    for area in AREAS:
        area.populate(made)
    return made


def proof_of(user, *, by_token):
    """Headers that say who is asking. A request that signs out is rolled back, so they serve for all."""
    if user is None:
        return {}
    if by_token:
        return {"Authorization": f"Bearer {issue_token(user)[0]}"}
    return {"Cookie": f"sessionid={signed_in(user).session.session_key}"}


def send(world, row, user, headers, *, as_json):
    def with_ids(text):
        return re.sub(r"\{(\w+)\}", lambda match: str(getattr(world, match[1]).pk), text)

    path = row.path or row.route.replace("<int:number>", "1").replace("<int:position>", "0")
    path = "/" + with_ids(re.sub(r"<[\w:]+>", f"{{{row.of}}}" if row.of else "1", path))
    body = with_ids(json.dumps(row.body)) if row.body else ""
    client = Client(headers=headers)
    if row.locked:
        world.lock_for(user)
    if as_json:
        return lambda: client.generic(row.method, path, body, "application/json")
    return lambda: getattr(client, row.method.lower())(path, json.loads(body or "{}") or None)


def verdict(response):
    status = response.status_code
    if status == 401 or response.headers.get("Location", "").startswith("/admin/login/"):
        return SIGN_IN
    if status >= 400:
        return status
    # The admin shows a refusal as a message, or on the form again.
    errors = [str(each) for each in get_messages(response.wsgi_request) if each.level == ERROR]
    return errors or ("form error" if "errorlist" in text_of(response) else OK)


def text_of(response):
    if response.streaming:
        response.streaming_content = chunks = list(response.streaming_content)
        return b"".join(chunks).decode()
    return response.text


@pytest.mark.parametrize("person", PEOPLE)
@pytest.mark.parametrize("table", [API, ADMIN_PAGES], ids=["API", "admin"])
def test_each_route_lets_exactly_the_right_people_through_and_shows_them_no_more(world, table, person):
    rank = PEOPLE.index(person)
    unseen = [SECRET] + [CONFIG] * (rank < PEOPLE.index("editor")) + [NAME] * (rank < PEOPLE.index("viewer"))
    user = world.users.get(person)
    headers = proof_of(user, by_token=table is API)
    faults = []
    for row in table:
        with transaction.atomic():
            request = send(world, row, user, headers, as_json=table is API)
            entries = AuditEntry.objects.count()
            response = request()
            text = text_of(response)
            if (got := verdict(response)) != row.expected[rank]:
                faults.append(f"{row.method} {row.route}: {got} instead of {row.expected[rank]}")
            if got != OK and AuditEntry.objects.count() != entries:
                faults.append(f"{row.method} {row.route}: refused, yet something was done")
            faults += [
                f"{row.method} {row.route}: shows {each}"
                for each in unseen
                if each in text and each not in row.path
            ]
            transaction.set_rollback(True)

    assert not faults, "\n".join(faults)
