"""A new PowerShell costs a second of CPU, and hundreds of tests have a workflow or a failure of their own."""

import pytest

from executions.connectors.powershell.host import Host
from executions.connectors.powershell.pool import HostPool, close_pool

_SHORTCUTS = {
    (Host, "serves"): lambda self, owner: True,
    (Host, "note_failure"): lambda self: None,
    (HostPool, "_keep_a_spare"): lambda self, executable: None,
}
_REAL = {place: getattr(*place) for place in _SHORTCUTS}


def share_hosts():
    """In this process all workflows share the warm hosts, a failure ends none, and no spare is started."""
    for place, shortcut in _SHORTCUTS.items():
        setattr(*place, shortcut)


@pytest.fixture
def real_hosts(monkeypatch):
    """Undoes `share_hosts` for one test."""
    close_pool()
    for place, real in _REAL.items():
        monkeypatch.setattr(*place, real)
    yield
    close_pool()
