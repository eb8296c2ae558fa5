"""The original NodePilot's sample workflows. They are not part of this project, and may be absent."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "samples" / "workflows"
needs_samples = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/samples is absent")

# Only these may be run. The others contact outside hosts or change the machine.
CASES = json.loads((FOLDER / "expected.json").read_text("utf-8")) if FOLDER.is_dir() else []


def name_of(case):
    return case.get("workflow") or case["files"][-1]


def assert_as_expected(case, run, statuses):
    assert run["status"] == case["status"], run["errorMessage"]
    if "returnData" in case:
        assert json.loads(run["returnData"]) == case["returnData"]
    assert {step: statuses[step] for step in case.get("steps", {})} == case.get("steps", {})
