import pytest

from tests.support.windows import local_windows, pretended_windows


@pytest.fixture
def windows(place, tmp_path, monkeypatch):
    if place == "local":
        yield local_windows(tmp_path, monkeypatch)
        return
    with pretended_windows(tmp_path) as made:
        yield made
