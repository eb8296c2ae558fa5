"""The original's sample workflows give the expected results, however they are run."""

import json
from contextlib import closing

import pytest

from tests.support.installation import Installation
from tests.support.passes import full
from tests.support.samples import CASES, FOLDER, assert_as_expected, name_of, needs_samples

pytestmark = needs_samples


@pytest.mark.full
@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_sample_through_the_run_command(case, command):
    choice = ["--workflow", case["workflow"]] if "workflow" in case else []

    done = command("run", *(FOLDER / name for name in case["files"]), *choice, "--json")

    assert done.returncode == 0, done.stderr
    run = json.loads(done.stdout)
    assert_as_expected(case, run, {step["stepId"]: step["status"] for step in run["steps"]})


@pytest.fixture(scope="module", params=[{}, full({"RUNS_PER_TASK": 1})], ids=["default", "one run per task"])
def served(request, tmp_path_factory):
    """A server with every case's files imported and enabled, and all cases started at once."""
    with closing(Installation(tmp_path_factory.mktemp("samples"), **request.param)) as installation:
        installation.serve()
        ids = {}
        for name in dict.fromkeys(name for case in CASES for name in case["files"]):
            imported = installation.api("POST", "/workflows/import", data=(FOLDER / name).read_bytes())
            assert imported["errors"] == []
            ids[name] = imported["workflows"][0]["id"]
            for workflow in imported["workflows"]:
                installation.api("POST", f"/workflows/{workflow['id']}/enable")
                ids[workflow["name"]] = workflow["id"]
        yield installation, {name_of(case): installation.execute(ids[name_of(case)]) for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_sample_through_the_api_on_a_real_cluster(case, served):
    installation, runs = served

    run = installation.finish(runs[name_of(case)])

    assert_as_expected(case, run, {name: step["status"] for name, step in run["steps"].items()})
    assert run["worker"].startswith("default (")
    assert run["task"]
