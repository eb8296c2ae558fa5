"""Runs the shipped scripts that take paths."""

import os
from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from executions.activities.contract import Failed, Failure, StepContext
from executions.activities.failures import PermanentError
from executions.activities.remote import whole_template
from executions.remote.scripting import is_remote, run_shipped
from executions.remote.shares import allowed_shares, is_second_hop
from workflows.definition.escaping.files import in_path_pattern
from workflows.definition.templates import TemplateError
from workflows.definition.values import Json


def run_file_script(
    step: StepContext,
    *names: str | Path,
    arguments: Mapping[str, Json],
    reads_only: bool,
    paths: Mapping[str, str] | None = None,
    most_bytes: int = 0,
) -> Json:
    """As `run_shipped`, with the functions of paths.ps1 and the roots that they enforce.

    A bare name is a script in this folder. Only the `paths`, given by their config keys, may be UNC paths.
    """
    roots = list(settings.NODEPILOT_FILE_ROOTS)
    shares = allowed_shares(step, paths or {})
    if not is_remote(step):
        # Paths through a link are refused, so a root behind one is only reached by its real name.
        roots += [
            os.path.realpath(root)
            for root in roots
            if os.path.isabs(root) and not root.startswith(("\\\\", "//"))
        ]
    arguments = {**arguments, "Roots": roots, "Shares": shares, "IsSecondHop": is_second_hop(step)}
    scripts = (Path(__file__).parent / name for name in ("links.ps1", "shares.ps1", "paths.ps1", *names))
    return run_shipped(step, *scripts, arguments=arguments, reads_only=reads_only, most_bytes=most_bytes)


def require_no_wildcard_value(step: StepContext, key: str) -> None:
    """For a template that is the whole setting, which no escaper sees."""
    if value := whole_template(step, key):
        try:
            in_path_pattern([value])
        except TemplateError as error:
            raise PermanentError(f"config.{key}: {error}") from None


def stopped_halfway(what: str, *, is_repeatable: bool) -> Failed:
    """After a timeout or cancel. `what` is such as "deleted"."""
    kind = Failure.TRANSIENT if is_repeatable else Failure.UNKNOWN
    return Failed(f"Some files may already have been {what}; which ones is not known.", kind, in_doubt=True)
