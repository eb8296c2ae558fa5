"""The once-keys that deleting a workflow would forget."""

from collections.abc import Iterator

from django.db.models import Model

from executions.once.verbs import visible_keys
from workflows.dependencies.relations import Related
from workflows.models import Workflow
from workflows.rights import Rights


def keys_of(row: Model, rights: Rights) -> Iterator[Related]:
    """The newest stands for all, since there may be millions."""
    if isinstance(row, Workflow):
        keys = visible_keys(rights).filter(workflow=row)
        if newest := keys.order_by("-changed_at").first():
            others = f" and {count - 1:,} more keep" if (count := keys.count()) > 1 else " keeps"
            yield Related(newest, True, how=f"this key{others} effects from being repeated", is_needed=True)
