"""Sets up what is missing, then runs `nodepilot serve` with the given arguments."""

import os
import signal
import subprocess
import sys

import bootstrap


def main() -> None:
    bootstrap.prepare("runtime")
    if not bootstrap.ensure_powershell():
        bootstrap.say(
            "Starting without PowerShell, so script steps will fail. "
            "Install it, set NODEPILOT_PWSH, or run this again to retry the download."
        )
    command = [str(bootstrap.program(bootstrap.VENV, "nodepilot")), "serve", *sys.argv[1:]]
    if sys.platform == "win32":
        # There, exec would hand the prompt back. Ctrl-C reaches the server through the shared console.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
