"""The admin's sections, gathered into a few areas."""

from dataclasses import dataclass
from typing import Any

# An area opens on the first of its sections that the user may see.
AREAS: dict[str, list[str]] = {
    "Workflows": ["workflows.Workflow", "workflows.Folder", "workflows.ImportReport"],
    "Runs": ["executions.Execution", "executions.OnceKey", "core.ClusterHeartbeat"],
    "Triggers": ["triggers.TriggerSource", "triggers.TriggerKey"],
    "Alerts": ["executions.AlertIncident", "executions.AlertRule", "executions.AlertDelivery"],
    # The kinds of resource add themselves.
    "Resources": [],
    "AI": [],
    "Access": ["core.User", "auth.Group", "core.ApiToken", "core.FailedSignIn", "core.AuditEntry"],
    "Task queue": ["django_q.OrmQ", "django_q.Schedule", "django_q.Failure", "django_q.Success"],
}
_ELSEWHERE = "More"
_RENAMED = {"AuditEntry": "Audit log"}


@dataclass(frozen=True)
class Section:
    name: str
    url: str
    is_current: bool


@dataclass(frozen=True)
class Area:
    name: str
    sections: list[Section]

    @property
    def url(self) -> str:
        return self.sections[0].url

    @property
    def is_current(self) -> bool:
        return any(section.is_current for section in self.sections)


def areas(available_apps: list[dict[str, Any]], path: str) -> list[Area]:
    """Django lists a model only for those who may open its page. Those of other packages come last."""
    sections = {
        f"{app['app_label']}.{model['object_name']}": Section(
            _RENAMED.get(model["object_name"], model["name"]), url, path.startswith(url)
        )
        for app in available_apps
        for model in app["models"]
        if (url := model["admin_url"])
    }
    placed = {name: [sections.pop(each) for each in held if each in sections] for name, held in AREAS.items()}
    placed[_ELSEWHERE] = list(sections.values())
    # To someone who sees only machines, "Machines" says more than "Resources".
    return [Area(name if found[1:] else found[0].name, found) for name, found in placed.items() if found]
