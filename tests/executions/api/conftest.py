import pytest

from tests.support.api import Api, stored_workflow


@pytest.fixture
def api(make_user):
    return Api(make_user("Operator"))


@pytest.fixture
def workflow(db):
    return stored_workflow()
