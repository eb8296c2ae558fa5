"""What stands in for Windows behind the listener, and keeps its scripts from shutting Linux down.

There are three guards. The real Restart-Computer and Stop-Computer are replaced in their module, the
PATH has no sbin and starts with decoys, and under root the processes run as nobody.
"""

import os
import re
import shutil
import subprocess
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from executions.connectors.powershell.locate import find_pwsh
from tests.support.dotnet import SHORT_LIVED
from tests.support.wsman import soap
from tests.support.wsman.process import Process

_MANAGEMENT = "Microsoft.PowerShell.Management"
_POWER_CMDLETS = re.compile(r"""["'](Restart|Stop)-Computer["']""")
_EXPORT_REFUSALS = "FunctionsToExport = 'Restart-Computer', 'Stop-Computer'; RootModule = 'refusals.psm1'"
_REFUSALS = """
function Restart-Computer { throw 'Restart-Computer needs a stand-in in tests.' }
function Stop-Computer { throw 'Stop-Computer needs a stand-in in tests.' }
"""
_POWER_PROGRAMS = ("shutdown", "shutdown.exe", "reboot", "poweroff", "halt", "systemctl")
_MARK = "WSMAN_TEST_MACHINE"
_NOBODY = 65534

# An alias wins over the wrapper's function of the same name, so shipped code needs no hook for this.
_IMPORT_PROFILE = """
function New-RunspaceWithStandIns {
    $runspace = & ${function:New-StepRunspace}
    # Loaded later, on demand, its refusals would replace the stand-ins of the same name.
    $modules = 'Microsoft.PowerShell.Management', $env:WSMAN_TEST_PROFILE
    $shell = [powershell]::Create().AddCommand('Import-Module').AddArgument($modules)
    $shell.Runspace = $runspace
    $null = $shell.AddParameter('DisableNameChecking').Invoke()
    $runspace
}
${alias:New-StepRunspace} = 'New-RunspaceWithStandIns'
"""


class Machine:
    def __init__(self, folder):
        self._pwsh = find_pwsh()
        assert self._pwsh, "The WS-Man test server needs pwsh."
        self._folder = folder
        self._groups = set()
        (folder / "home").mkdir()
        self._environment = {
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "PATH": self._path_without_power(),
            "PSModulePath": self._modules_without_power(),
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            # The tests set these, and the benchmarks do not.
            **{name: os.environ[name] for name in SHORT_LIVED if name in os.environ},
        }

    def start(self, program, arguments, environment, profile):
        environment = {**self._environment, **environment, _MARK: str(self._folder)}
        match program.lower().removesuffix(".exe"):
            case "powershell":
                command = [self._pwsh, *arguments]
                if profile and "-EncodedCommand" in arguments:
                    environment["WSMAN_TEST_PROFILE"] = str(Path(profile).absolute())
                    code = _IMPORT_PROFILE.encode("utf-16-le") + b64decode(command[-1])
                    command[-1] = b64encode(code).decode()
            case "taskkill":
                command = ["/bin/sh", "-c", f"exit {self._taskkill(arguments)}"]
            case _:
                raise soap.Fault(soap.FILE_NOT_FOUND, f"There is no program {program}.")
        process = Process([*_unprivileged(), *command], environment, self._folder / "home")
        self._groups.add(process.pid)
        return process

    def live_processes(self):
        return [process for process in psutil.process_iter() if self._is_ours(process)]

    def kill_all(self):
        if self._groups:
            _kill(self.live_processes())

    def _is_ours(self, process):
        with suppress(psutil.Error, OSError):
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            try:
                return process.environ().get(_MARK) == str(self._folder)
            except psutil.AccessDenied:  # In a container, root may not read another user's environment.
                return process.uids().real == _NOBODY and os.getpgid(process.pid) in self._groups
        return False

    def _taskkill(self, arguments):
        with suppress(psutil.Error):
            target = psutil.Process(int(arguments[arguments.index("/PID") + 1]))
            if self._is_ours(target):
                _kill([target, *(target.children(recursive=True) if "/T" in arguments else [])])
                return 0
        return 128

    def _path_without_power(self):
        decoys = self._folder / "bin"
        decoys.mkdir()
        for name in _POWER_PROGRAMS:
            (decoys / name).write_text(f"#!/bin/sh\necho '{name} is not for tests' >&2\nexit 1\n")
            (decoys / name).chmod(0o755)
        return os.pathsep.join([str(decoys), "/usr/local/bin", "/usr/bin", "/bin"])

    def _modules_without_power(self):
        real = _own_modules(self._pwsh)
        manifest = (real / _MANAGEMENT / f"{_MANAGEMENT}.psd1").read_text(encoding="utf-8-sig")
        manifest = _POWER_CMDLETS.sub('"No-Such"', manifest.partition("# SIG #")[0])
        # Merely leaving them out would make PowerShell look further, and find the real module.
        manifest = re.sub(r"FunctionsToExport\s*=.*", _EXPORT_REFUSALS, manifest)
        ours = self._folder / "modules"
        (ours / _MANAGEMENT).mkdir(parents=True)
        (ours / _MANAGEMENT / f"{_MANAGEMENT}.psd1").write_text(manifest)
        (ours / _MANAGEMENT / "refusals.psm1").write_text(_REFUSALS)
        return f"{ours}{os.pathsep}{real}"


@cache
def _own_modules(pwsh):
    """Only pwsh knows where it lives: what is on the PATH may be a script that starts it."""
    quiet = {**os.environ, "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    home = subprocess.check_output([pwsh, "-NoProfile", "-Command", "$PSHOME"], env=quiet, text=True)
    return Path(home.strip(), "Modules")


@cache
def _unprivileged():
    """The prefix that takes root away, but for access to files: tests share their folders with scripts."""
    setpriv = shutil.which("setpriv")
    if os.geteuid() != 0 or not setpriv:
        return []
    rights = "-all,+dac_override,+fowner"
    prefix = [setpriv, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--no-new-privs"]
    prefix += [f"--inh-caps={rights}", f"--ambient-caps={rights}", "--securebits=+no_setuid_fixup"]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0 else []


def _kill(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    # Not psutil's wait, which would take a child's exit code away from its Popen.
    deadline = time.monotonic() + 10
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
