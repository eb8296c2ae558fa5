import pytest

from tests.support.api import Api


@pytest.fixture
def api(administrator):
    return Api(administrator.user)
