import hashlib

import pytest

from tests.support.file_steps import AWKWARD_NAME, fails, run_remotely, run_with, succeeds

CONTENT = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest().upper()


@pytest.fixture
def path(tmp_path):
    (tmp_path / AWKWARD_NAME).write_bytes(CONTENT)
    return tmp_path / AWKWARD_NAME


def test_a_hash_over_winrm(transactional_db, path):
    step = run_remotely("fileHash", path=path)

    assert (step.output, step.params) == (SHA256, {"hash": SHA256, "algorithm": "SHA256", "match": None})


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha384", "sha512"])
def test_each_algorithm(path, algorithm):
    params = succeeds("fileHash", path=path, algorithm=algorithm).params

    assert params["hash"] == hashlib.new(algorithm, CONTENT).hexdigest().upper()
    assert params["algorithm"] == algorithm.upper()


def test_an_empty_file_has_a_hash(path):
    path.write_bytes(b"")

    assert succeeds("fileHash", path=path).output == hashlib.sha256().hexdigest().upper()


def test_the_expected_hash_is_trimmed_and_may_have_any_case(path):
    assert succeeds("fileHash", path=path, expected=f" {SHA256.lower()}\n").params["match"] is True


def test_a_mismatch_fails_but_keeps_the_outputs(path):
    outcome = fails("fileHash", path=path, expected="00")

    assert (outcome.output, outcome.params) == (
        SHA256,
        {"hash": SHA256, "algorithm": "SHA256", "match": False},
    )


def test_a_missing_file_fails(tmp_path):
    assert "does not exist" in fails("fileHash", path=tmp_path / "missing").error


def test_an_expected_hash_that_expands_to_nothing_is_no_pass(transactional_db, path):
    step = run_with({"sum": ""}, "fileHash", path=path, expected="{{manual.sum}}")

    assert step.error.startswith("config.expected: {{manual.sum}} is empty.")
