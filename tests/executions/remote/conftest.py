import pytest

from tests.support.dotnet import SHORT_LIVED
from tests.support.wsman import WsManServer


@pytest.fixture
def server(transactional_db):
    with WsManServer(environment=SHORT_LIVED) as started:
        yield started
