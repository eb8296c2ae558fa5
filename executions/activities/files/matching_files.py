"""Copies, moves or deletes the files in a folder that match a pattern."""

from collections.abc import Mapping

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from executions.activities.files.file_scripts import run_file_script
from workflows.definition.values import Json

MOST_FAILURES = 100
"""So many mean that the disk is full or the share is gone."""

PAST = {"copy": "copied", "move": "moved", "delete": "deleted"}


def work_on_matches(
    step: StepContext, arguments: Mapping[str, Json], paths: Mapping[str, str], *, is_repeatable: bool
) -> Outcome:
    """`paths` has the folder and any destination, by their config keys."""
    room_for_failures = min(step.result_limit // 4, 2**18)
    limits = {"MostBytes": step.result_limit - room_for_failures, "MostFailures": MOST_FAILURES}
    answer = run_file_script(
        step,
        "trees.ps1",
        "matches.ps1",
        "matching_files.ps1",
        arguments={**arguments, **limits},
        paths=paths,
        reads_only=False,
        most_bytes=6 * step.result_limit,  # 5.1 writes some characters as \u0027.
    )
    operation = arguments["operation"]
    if "TooMany" in answer:
        return Failed(
            f"The list of matching files is over the limit of {step.result_limit / 2**20:g} MiB "
            f"(NODEPILOT_RESULT_LIMIT_MIB), so none was {PAST[operation]}. Narrow the pattern or the age.",
            Failure.PERMANENT,
        )
    files = [{key: each[key] for key in paths} for each in answer["Done"]]
    failed = [{"path": each["path"], "error": each["error"]} for each in answer["Failed"]]
    params = {"operation": operation, **paths, "files": files, "count": len(files), "failed": failed}
    output = f"{operation}: {len(files)} file(s) in {' -> '.join(paths.values())}"
    if not failed:
        return Done(output, params)
    untried = f", and {answer['Untried']:,} were not tried" if answer["Untried"] else ""
    error = (
        f"{len(files):,} file(s) were {PAST[operation]}, {len(failed):,} could not be{untried}. "
        f"The first is '{failed[0]['path']}': {failed[0]['error']}"
    )
    # A second attempt would no longer find the files that are done, and so would succeed without them.
    kind = Failure.TRANSIENT if is_repeatable or not files else Failure.PERMANENT
    return Failed(error, kind, output, params, in_doubt=bool(files))
