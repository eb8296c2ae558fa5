"""Runs one step that works on files or programs: quickly as `localhost`, or through the WS-Man server."""

import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.utils import timezone

from executions.activities.contract import Done, Failed, StepError
from executions.activities.files import file_scripts
from executions.connectors.stopping import StopToken
from executions.remote.scripting import run_shipped
from tests.support.definitions import chain
from tests.support.engine import run
from tests.support.machines import on_target, register
from tests.support.scripted import fake_step
from tests.support.wsman import WsManServer
from workflows.definition.catalog import catalog
from workflows.definition.validation import validate

AWKWARD_NAME = "it's ‘a’ “b” $(exit 1) `n [x] Grüße 時 😀"
AWKWARD_TEXT = f'{AWKWARD_NAME} "; exit 1; "\n\'@ $1 $env:HOME'

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX paths, links and programs")
WINRM = pytest.param("winrm", marks=pytest.mark.django_db(transaction=True))
over_winrm = pytest.mark.parametrize("place", [WINRM])
"""For a test with the fixture `run_step` or `windows` that always goes through the WS-Man server."""


def _as_json(config):
    return {key: str(value) if isinstance(value, os.PathLike) else value for key, value in config.items()}


def local_step(type, config, stop=None, result_limit=16 * 2**20):
    step = fake_step(
        node=SimpleNamespace(type=type, target="localhost", credential_id="", config=_as_json(config)),
        target="localhost",
        credential_id="",
        memo={"target": None},
        stop=stop or StopToken(),
        result_limit=result_limit,
        state=None,
        now=timezone.now(),
        mask=lambda text: text,
        placeholders=lambda text: [],
        effect_began=False,
        before_effect=lambda: setattr(step, "effect_began", True),
        queued=lambda *_: nullcontext(),
    )
    return step


def run_here(type, stop=None, result_limit=16 * 2**20, **config):
    """The activity's outcome on a warm local host. It leaves out the engine, which costs far more."""
    step = local_step(type, config, stop, result_limit)
    activity = catalog[type]
    try:
        return activity.run(activity.Config.model_validate(_as_json(config)), step)
    except StepError as error:
        return Failed(str(error), error.kind)


def succeeds(type, **config):
    outcome = run_here(type, **config)
    assert isinstance(outcome, Done), outcome.error
    return outcome


def fails(type, **config):
    outcome = run_here(type, **config)
    assert isinstance(outcome, Failed), outcome.output
    return outcome


def run_locally(type, **config):
    """As `run_here`, in the shape of a finished step."""
    outcome = run_here(type, **config)
    status = "Succeeded" if isinstance(outcome, Done) else "Failed"
    return SimpleNamespace(
        status=status, output=outcome.output, error=outcome.error, params=dict(outcome.params)
    )


def run_on(server, type, **config):
    """The finished step, after the engine ran it over WinRM. Needs `transactional_db`."""
    register(server)
    step = run(chain(on_target("step", type, _as_json(config))))["step"]
    assert server.logons, step.error
    return step


def run_remotely(type, **config):
    """As `run_on`, with a server that ends all its processes afterwards."""
    with WsManServer() as server:
        return run_on(server, type, **config)


def run_with(inputs, type, **config):
    """The finished step, after the engine ran it on the server with these inputs. Needs a database."""
    return run(chain(on_target("step", type, _as_json(config), "localhost")), inputs)["step"]


def warnings_on_save(type, **config):
    return [problem.code for problem in validate(chain(on_target("step", type, config)), catalog).warnings]


def errors_on_save(type, **config):
    """What blocks publishing, by field."""
    report = validate(chain(on_target("step", type, config)), catalog)
    return {problem.field: problem.message for problem in report.errors}


def make_tree(folder, files):
    """`files` maps paths to their text. A path that ends with a slash is an empty folder."""
    for name, text in files.items():
        path = folder / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_bytes(text.encode())
    return folder


def tree_of(folder):
    """The reverse of `make_tree`."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_file():
            found[name] = path.read_bytes().decode()
        elif path.is_dir() and not any(path.iterdir()):
            found[f"{name}/"] = ""
    return found


def pretend(monkeypatch, shares=None, tags=None, locked=(), slow="", waiting=""):
    """Gives file steps the shares, reparse points and open files that windows/files.ps1 describes."""
    state = {
        "shares": _as_json(shares or {}),
        "tags": tags or {},
        "locked": list(locked),
        "slow": slow,
        "waiting": str(waiting),
    }

    def run_with_stand_ins(step, *names, arguments, **options):
        names = (*names[:-1], Path(__file__).parent / "windows/files.ps1", names[-1])
        return run_shipped(step, *names, arguments={**arguments, "Pretend": state}, **options)

    monkeypatch.setattr(file_scripts, "run_shipped", run_with_stand_ins)
