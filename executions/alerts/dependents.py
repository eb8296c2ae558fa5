"""The rules and incidents that hang on a workflow or a folder, for "Used by"."""

from collections.abc import Iterator

from django.db.models import Model

from executions.alerts.access import visible_rules
from executions.models.alerts import AlertIncident, AlertRule
from workflows.dependencies.relations import Related
from workflows.models import Folder, Workflow
from workflows.rights import Level, Rights

_COLUMNS: dict[type[Model], dict[str, str]] = {
    Workflow: {"workflow": "watches it", "notify_workflow": "starts it"},
    Folder: {"folder": "watches it"},
}


def rules_of(row: Model, rights: Rights) -> Iterator[Related]:
    for column, how in _COLUMNS.get(type(row), {}).items():
        if rules := list(AlertRule.objects.filter(**{column: row})):
            visible = set(visible_rules(rights).filter(**{column: row}))
            yield from (Related(rule, rule in visible, how=how, is_needed=True) for rule in rules)


def open_incidents_of(row: Model, rights: Rights) -> Iterator[Related]:
    if isinstance(row, Workflow):
        for incident in AlertIncident.objects.filter(workflow=row, closed_at=None):
            yield Related(incident, rights.level(row) >= Level.VIEW, how="is still open", is_needed=True)
