import pytest

from tests.support.file_steps import make_tree
from tests.support.model_server import ModelServer


@pytest.fixture
def model(transactional_db):
    with ModelServer() as server:
        server.activate()
        yield server


@pytest.fixture
def logs(tmp_path):
    """The allowed folder. Beside it lie things that must stay unread, and links lead to them."""
    files = {
        "logs/app.log": "start\nERROR disk full\nend\n",
        "logs/old/": "",
        "logs-private/note.txt": "PRIVATE",
    }
    make_tree(tmp_path, files)
    (tmp_path / "logs/link.txt").symlink_to(tmp_path / "logs-private/note.txt")
    (tmp_path / "logs/linked").symlink_to(tmp_path / "logs-private")
    return tmp_path / "logs"
