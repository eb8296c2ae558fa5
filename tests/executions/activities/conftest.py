import os

import pytest

from tests.support.file_steps import WINRM, run_locally, run_remotely


@pytest.fixture(params=["local", WINRM] if os.environ.get("NODEPILOT_TEST_ALL") else ["local"])
def place(request):
    """WinRM costs a PowerShell start for each step, so most tests go there only in the full suite."""
    return request.param


@pytest.fixture
def run_step(place):
    return run_remotely if place == "winrm" else run_locally
