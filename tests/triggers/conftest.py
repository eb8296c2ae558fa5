from contextlib import closing

import pytest

from tests.support.watching import Watchers
from triggers.watching import watcher


@pytest.fixture
def watchers(transactional_db, monkeypatch):
    monkeypatch.setattr(watcher, "TICK_SECONDS", 0.05)
    with closing(Watchers()) as made:
        yield made
