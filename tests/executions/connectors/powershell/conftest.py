import re

import pytest

from executions.connectors.powershell.host import NO_CAPS
from executions.connectors.powershell.locate import executable_for
from executions.connectors.powershell.pool import HostPool
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import StopToken
from workflows.definition.templates import Placeholder


@pytest.fixture(scope="session")
def pwsh():
    return executable_for("pwsh")


@pytest.fixture(scope="module")
def pool():
    pool = HostPool(2)
    yield pool
    pool.close()


@pytest.fixture
def run(pwsh, pool):
    """Runs a script and returns its Reply. `{{name}}` in the script stands for `values[name]`."""

    def run(
        script, values=None, *, pool=pool, stop=None, limit=2**24, isolated=False, caps=NO_CAPS, **request
    ):
        placeholders = [
            Placeholder(*match.span(), values[match[1]]) for match in re.finditer(r"\{\{(\w+)\}\}", script)
        ]
        stop, reply = stop or StopToken(), Reply(limit)
        with pool.lease(pwsh, stop, isolated=isolated) as host:
            host.run(Request(script, limit, placeholders, **request), reply, stop, caps)
        return reply

    return run
