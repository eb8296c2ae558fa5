import pytest

from tests.support.windows import pretended_windows


@pytest.fixture
def windows(transactional_db, tmp_path):
    with pretended_windows(tmp_path) as made:
        yield made
