from pathlib import Path

import pytest

# The miniature checkout runs with an empty PATH, which has neither Chromium nor apt-get.
GET_CHROMIUM = "playwright install --only-shell chromium"


def commands(finished):
    return [" ".join(report["command"]) for report in finished.reports]


def test_every_stage_runs_after_a_failure_and_the_summary_names_it(checkout):
    finished = checkout.run("test.py", EXIT_MYPY="1")

    assert finished.code == 1
    assert commands(finished) == [
        GET_CHROMIUM,
        "ruff check",
        "ruff format --check",
        "mypy",
        "lint-imports --no-logo",
        "check_designer types",
        "check_designer lint",
        "check_designer tests",
        "check_designer bundle",
        "pytest",
        "pytest",
        "check_wheel",
    ]
    assert [line.split()[1] for line in finished.output.splitlines() if line.startswith("FAILED")] == ["mypy"]


def test_arguments_run_only_pytest_on_both_databases(checkout):
    finished = checkout.run("test.py", "-k", "retry", NODEPILOT_TEST_DATABASE="postgresql")

    assert (finished.code, commands(finished)) == (0, [GET_CHROMIUM, "pytest -k retry", "pytest -k retry"])
    databases = [report["settings"].get("NODEPILOT_TEST_DATABASE") for report in finished.reports[1:]]
    assert databases == [None, "postgresql"]


@pytest.mark.parametrize(
    ("arguments", "variable", "code"),
    [
        (["-k", "pure"], "EXIT_PYTEST_POSTGRESQL", 0),
        (["-k", "typo"], "EXIT_PYTEST", 1),
        ([], "EXIT_PYTEST_POSTGRESQL", 1),
    ],
)
def test_no_tests_is_fine_only_for_a_selection_on_postgresql(checkout, arguments, variable, code):
    assert checkout.run("test.py", *arguments, **{variable: "5"}).code == code


def test_no_stage_sees_a_real_installation(checkout, tmp_path):
    finished = checkout.run("test.py", NODEPILOT_HOME=str(tmp_path), NODEPILOT_DATABASE_URL="sqlite:///real")

    assert finished.code == 0
    for report in finished.reports[1:]:
        assert "NODEPILOT_DATABASE_URL" not in report["settings"]
        assert not Path(report["settings"]["NODEPILOT_HOME"]).exists()


def test_the_stages_keep_their_bytecode_whatever_the_caller_prefers(checkout):
    finished = checkout.run("test.py", PYTHONDONTWRITEBYTECODE="1")

    assert {report["writes_bytecode"] for report in finished.reports[1:]} == {True}


def test_only_all_asks_for_the_full_matrix(checkout):
    def asked(*arguments):
        reports = checkout.run("test.py", *arguments, "-k", "x", NODEPILOT_TEST_ALL="1").reports[1:]
        return [(report["command"], report["settings"].get("NODEPILOT_TEST_ALL")) for report in reports]

    assert asked() == [(["pytest", "-k", "x"], None)] * 2
    assert asked("--all") == [(["pytest", "-k", "x"], "1")] * 2
