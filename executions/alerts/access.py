"""Who sees rules, incidents and deliveries, and on whose rights a rule works."""

from django.db.models import Q, QuerySet

from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from nodepilot.core.models import User
from workflows.rights import Level, Rights


def visible_rules(rights: Rights) -> QuerySet[AlertRule]:
    """Those who manage its workflow or folder see a rule, and may change it."""
    return AlertRule.objects.filter(
        Q(workflow__in=rights.workflows(Level.MANAGE)) | Q(folder__in=rights.folders(Level.MANAGE))
    )


def manages_any(rights: Rights) -> bool:
    return rights.folders(Level.MANAGE).exists() or rights.workflows(Level.MANAGE).exists()


def visible_incidents(rights: Rights) -> QuerySet[AlertIncident]:
    """One about a workflow is seen with the workflow, and any other with its rule."""
    return AlertIncident.objects.filter(
        Q(workflow__in=rights.workflows()) | Q(workflow=None, rule__in=visible_rules(rights))
    )


def shown_detail(rights: Rights, incident: AlertIncident) -> str:
    """An error can quote a config, which only editors may read."""
    return "" if incident.workflow and rights.level(incident.workflow) < Level.EDIT else incident.detail


def visible_deliveries(rights: Rights) -> QuerySet[AlertDelivery]:
    return AlertDelivery.objects.filter(rule__in=visible_rules(rights))


class Authors:
    """The rights of the people who last saved the rules, each read once."""

    def __init__(self) -> None:
        self._rights: dict[User | None, Rights] = {}

    def rights(self, rule: AlertRule) -> Rights:
        return self._rights.setdefault(rule.author, Rights(rule.author))

    def objection(self, rule: AlertRule) -> str:
        """Why the rule is suspended, if it is. It would keep telling them about runs that they cannot see."""
        if rule.author_name and not (rule.author and rule.author.is_active):
            return f"The account of {rule.author_name}, who answers for this rule, is deactivated or deleted."
        if self.rights(rule).level(rule.scope) < Level.MANAGE:
            return f"{rule.author_name}, who answers for this rule, no longer manages '{rule.scope}'."
        return ""
