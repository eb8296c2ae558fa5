"""Finding PowerShell on this server."""

import os
import shutil
import sys
from pathlib import Path

from executions.connectors.powershell.errors import PowerShellMissing


def find_pwsh() -> str | None:
    """PowerShell 7. A wrong NODEPILOT_PWSH finds nothing, rather than some other version."""
    if chosen := os.environ.get("NODEPILOT_PWSH"):
        found = shutil.which(chosen)
    else:
        fetched = Path(sys.prefix, "tools", "powershell", "bin")
        found = shutil.which("pwsh") or shutil.which("pwsh", path=fetched)
    return os.path.abspath(found) if found else None


def executable_for(engine: str) -> str:
    """The program for a step's `engine`: auto, powershell, pwsh or runspace."""
    if sys.platform == "win32" and engine in ("auto", "powershell"):
        return _windows_powershell()
    if engine == "powershell":
        raise PowerShellMissing(
            "The engine 'powershell' is Windows PowerShell 5.1, and this server does not run Windows. "
            "Set the step's engine to 'auto' or 'pwsh'."
        )
    if found := find_pwsh():
        return found
    if chosen := os.environ.get("NODEPILOT_PWSH"):
        raise PowerShellMissing(
            f"NODEPILOT_PWSH is '{chosen}', which is not a program. Set it to the path of pwsh, or unset it."
        )
    raise PowerShellMissing(
        "PowerShell is not installed on this server. "
        "Install PowerShell 7 so that pwsh is on the PATH, or set NODEPILOT_PWSH to its path."
    )


def _windows_powershell() -> str:
    root = os.environ.get("SYSTEMROOT", r"C:\Windows")
    # A 32-bit Python reaches the 64-bit PowerShell only through Sysnative.
    for system in ("Sysnative", "System32"):
        path = Path(root, system, "WindowsPowerShell", "v1.0", "powershell.exe")
        if path.is_file():
            return str(path)
    raise PowerShellMissing(
        "Windows PowerShell is not installed on this server. Install it, or set the step's engine to 'pwsh'."
    )
