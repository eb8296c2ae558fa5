import pytest

from tests.support.wsman import WsManServer


@pytest.fixture
def server(transactional_db):
    with WsManServer() as started:
        yield started
