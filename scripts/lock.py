"""Renews requirements/*.txt. Pins stay unless they must move; `--upgrade` and `-P NAME` go to uv."""

import os
import shutil
import subprocess
import sys

import bootstrap

_RUNTIME = ["pyproject.toml", "requirements/runtime.in", "--extra=ai"]
_INPUTS = {
    "runtime": _RUNTIME,
    # The constraint makes the tests run on the versions that users get.
    "development": [*_RUNTIME, "requirements/development.in", "--constraint=requirements/runtime.txt"],
    "kerberos": ["requirements/kerberos.in", "--constraint=requirements/runtime.txt"],
}
_OPTIONS = ["--universal", "--python-version=3.11", "--no-annotate", "--quiet"]


def main() -> None:
    uv = shutil.which("uv", path=os.pathsep.join([str(bootstrap.PYTHON.parent), *os.get_exec_path()]))
    if not uv:
        sys.exit(f"This needs uv. Install it with: {bootstrap.PYTHON} -m pip install uv")
    for name, inputs in _INPUTS.items():
        output = [
            f"--output-file=requirements/{name}.txt",
            "--custom-compile-command=python3 scripts/lock.py",
        ]
        command = [uv, "pip", "compile", *inputs, *_OPTIONS, *output, *sys.argv[1:]]
        if code := subprocess.call(command, cwd=bootstrap.CHECKOUT):
            sys.exit(code)


if __name__ == "__main__":
    main()
