import pytest

from tests.support.admin import signed_in


@pytest.fixture
def viewer(make_user):
    return signed_in(make_user("Viewer"))


@pytest.fixture
def operator(make_user):
    return signed_in(make_user("Operator"))


@pytest.fixture
def guest(make_user):
    """Has no role, so only what a test grants."""
    return signed_in(make_user(None, "guest"))
