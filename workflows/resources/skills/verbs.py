"""Uploading skills, and switching them on and off."""

import hashlib

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from nodepilot.core import audit
from nodepilot.core.errors import Conflict
from nodepilot.core.models import User
from nodepilot.core.roles import require
from workflows.models.skill import Skill
from workflows.resources.skills.package import read_package
from workflows.verbs.saving import require_valid


def visible_skills(actor: User | None) -> QuerySet[Skill]:
    """Disabled ones are only for those who could enable them."""
    require(actor, "workflows.view_skill", "see skills")
    sees_all = actor is None or actor.has_perm("workflows.change_skill")
    return Skill.objects.all() if sees_all else Skill.objects.filter(is_enabled=True)


def upload_skill(actor: User | None, version: str, zip_file: bytes) -> Skill:
    require(actor, "workflows.add_skill", "upload skills")
    skill = Skill(version=version, package=zip_file, sha256=hashlib.sha256(zip_file).hexdigest())
    require_valid(skill)
    package = read_package(zip_file)
    skill.name, skill.description, skill.instructions = (
        package.name,
        package.description,
        package.instructions,
    )
    try:
        with transaction.atomic():
            skill.save()
            audit.record(actor, "skill.upload", skill, f"SHA-256 {skill.sha256}")
    except IntegrityError:
        raise Conflict(
            f"version: '{skill}' exists already, and a version never changes. Choose another.",
            field="version",
        ) from None
    return skill


@transaction.atomic
def switch_skill(actor: User | None, skill: Skill, *, enabled: bool) -> None:
    require(actor, "workflows.change_skill", "enable or disable skills")
    if Skill.objects.filter(pk=skill.pk, is_enabled=not enabled).update(is_enabled=enabled):
        audit.record(actor, "skill.enable" if enabled else "skill.disable", skill)
    skill.is_enabled = enabled


@transaction.atomic
def delete_skill(actor: User | None, skill: Skill) -> None:
    require(actor, "workflows.delete_skill", "delete skills")
    audit.record(actor, "skill.delete", skill)
    skill.delete()
