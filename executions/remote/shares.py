"""Which UNC paths a step may open. Windows logs on to whatever server such a path names."""

from collections.abc import Mapping

from django.conf import settings

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from executions.connectors.paths import share_of
from executions.remote.targets import target_of
from workflows.definition.data_hosts import before_data
from workflows.definition.problems import shorten
from workflows.definition.templates import joined, pieces
from workflows.definition.values import to_text
from workflows.models import Machine


def allowed_shares(step: StepContext, paths: Mapping[str, str]) -> list[str]:
    """The shares of these paths, which are given by their config keys. A refused one fails the step."""
    shares = {key: share for key, path in paths.items() if (share := share_of(path))}
    for key, share in shares.items():
        server = share.split("\\")[2]
        if roots := settings.NODEPILOT_FILE_ROOTS:
            if not any(_is_within(paths[key], root) for root in roots if _is_within(root, f"\\\\{server}")):
                shown = shorten(paths[key], 300)
                raise PermanentError(f"'{shown}' is outside the folders that NODEPILOT_FILE_ROOTS allows.")
        elif not (_is_written(step, key, server) or _is_known(step, server)):
            raise PermanentError(
                f"config.{key}: the server '{shorten(server)}' comes from the run's data, and Windows would "
                "log on to it. Write the server in the setting or in a global, register it as a machine, "
                "or list the share in NODEPILOT_FILE_ROOTS."
            )
    return list(shares.values())


def is_second_hop(step: StepContext) -> bool:
    """Only CredSSP gives a machine what it needs to log on to another."""
    target = target_of(step)
    return bool(target and target.machine.authentication != Machine.Authentication.CREDSSP)


def _is_within(path: str, folder: str) -> bool:
    inner, outer = (each.replace("/", "\\").rstrip("\\").lower() + "\\" for each in (path, folder))
    return inner.startswith(outer)


def _is_written(step: StepContext, key: str, server: str) -> bool:
    """With the slash after it, or data could lengthen the name."""
    text = before_data(to_text(step.node.config.get(key)), step.graph)
    fixed = joined(pieces(text, step.placeholders(text)))
    return fixed.strip().replace("/", "\\").startswith(f"\\\\{server}\\")


def _is_known(step: StepContext, server: str) -> bool:
    """The rule for any host that a run's data chooses."""
    target = target_of(step)
    if target and target.credential and target.credential.fits_pattern(server):
        return True
    return step.query(Machine.objects.filter(hostname__iexact=server).exists)
