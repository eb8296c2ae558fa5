import sys

import pytest

from executions.connectors.powershell.errors import PowerShellMissing
from executions.connectors.powershell.locate import executable_for, find_pwsh


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Starts from a machine without PowerShell, and puts one into a folder."""
    monkeypatch.delenv("NODEPILOT_PWSH", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))

    def install(folder):
        program = tmp_path / folder / "pwsh"
        program.parent.mkdir(parents=True)
        program.touch(0o755)
        return str(program)

    return install


def test_the_variable_beats_the_path_which_beats_the_fetched_copy(install, monkeypatch):
    assert install("tools/powershell/bin") == find_pwsh()
    assert install("path") == find_pwsh()
    monkeypatch.setenv("NODEPILOT_PWSH", chosen := install("chosen"))
    assert chosen == find_pwsh()


def test_a_wrong_variable_is_reported_instead_of_passed_over(install, monkeypatch):
    install("path")
    monkeypatch.setenv("NODEPILOT_PWSH", "/no/such/pwsh")

    with pytest.raises(PowerShellMissing, match="NODEPILOT_PWSH is '/no/such/pwsh'"):
        executable_for("auto")


def test_without_powershell_the_error_says_what_to_do(install):
    with pytest.raises(PowerShellMissing, match="Install PowerShell 7"):
        executable_for("auto")


def test_auto_is_windows_powershell_on_windows(monkeypatch, tmp_path):
    program = tmp_path / "System32/WindowsPowerShell/v1.0/powershell.exe"
    program.parent.mkdir(parents=True)
    program.touch()
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "win32")

    assert executable_for("auto") == executable_for("powershell") == str(program)
