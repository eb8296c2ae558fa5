"""Real Chromium against one real server and worker. Any console or CSP error fails the test."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitor, add_user, open_chromium
from tests.support.installation import PASSWORD, Installation

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Shared by the tests of a file, so each makes its own workflows."""
    with closing(Installation(tmp_path_factory.mktemp("site"))) as installation:
        installation.serve()
        yield installation


# Playwright keeps an event loop running, and Django refuses queries while there is one.
@pytest.fixture(scope="module")
def browser():
    with open_chromium() as chromium:
        yield chromium


@pytest.fixture
def visit(site, browser):
    """`visit()` is the admin in a browser of their own. `visit("Operator")` is a new user in that role."""
    visitors = []

    def signed_in(role=None):
        username = add_user(site, role) if role else "admin"
        visitors.append(Visitor(site, browser, username, PASSWORD))
        return visitors[-1]

    yield signed_in
    for visitor in visitors:
        visitor.page.context.close()
    assert [error for visitor in visitors for error in visitor.errors] == []


@pytest.fixture
def designer(visit):
    return visit()
