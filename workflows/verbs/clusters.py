"""Deciding which workers run a workflow."""

import re

from django.db import transaction

from nodepilot.core import audit
from nodepilot.core.errors import Refusal
from nodepilot.core.models import User
from workflows.models import Workflow
from workflows.rights import Level
from workflows.verbs.locking import hold

# Pages show it inside a command to copy, so it must need no quoting and not look like an option.
_NAME = re.compile(r"\w[\w.-]{0,49}", re.ASCII)


@transaction.atomic
def assign_cluster(actor: User | None, workflow: Workflow, name: str) -> None:
    """It needs no lock and makes no version. Triggers move at once; runs that have started stay."""
    hold(actor, workflow, Level.MANAGE, "choose this workflow's cluster")
    if not _NAME.fullmatch(name := name.strip()):
        raise Refusal(
            "cluster: a name has 1 to 50 letters, digits, '_', '.' and '-', and starts with neither of "
            "the last two. The usual one is 'default'.",
            "invalid_cluster",
            field="cluster",
        )
    if name != workflow.cluster:
        earlier, workflow.cluster = workflow.cluster, name
        workflow.save()
        audit.record(actor, "workflow.cluster", workflow, f"from {earlier} to {name}")
