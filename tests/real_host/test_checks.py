"""What `nodepilot check-machine` runs."""

import pytest

from executions.cluster.inline import driving
from executions.remote.connection_test import try_connection
from nodepilot.operations.machine_check.checks import CHECKS
from nodepilot.operations.machine_check.steps import CheckSkipped, Steps


def test_the_connection_test_names_the_computer(machine):
    result = try_connection(None, machine)

    assert result.error == ""
    assert result.computer_name


@pytest.mark.parametrize("check", CHECKS)
def test_harmless(check, machine, scratch):
    steps = Steps(machine, scratch)
    with driving():
        try:
            check(steps)
        except CheckSkipped as reason:
            pytest.skip(str(reason))
        finally:
            steps.remove_folder()
