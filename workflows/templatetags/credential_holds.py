"""For the home page."""

from django import template
from django.db.models import QuerySet

from nodepilot.core.models import User
from workflows.models import Credential
from workflows.rights import Rights

register = template.Library()


@register.simple_tag
def credentials_on_hold(user: User) -> QuerySet[Credential]:
    return Rights(user).visible(Credential).filter(held_at__isnull=False)
