import pytest

from tests.support.api import Api


@pytest.fixture
def api(make_user):
    return Api(make_user("Operator"))


@pytest.fixture
def admin(make_user):
    return Api(make_user("Admin"))


@pytest.fixture
def guest(make_user):
    """Has no role, and so only what a test grants."""
    return Api(make_user(None, "guest"))
