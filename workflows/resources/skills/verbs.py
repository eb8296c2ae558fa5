"""Uploading skills."""

import hashlib

from django.db import IntegrityError, transaction

from nodepilot.core import audit
from nodepilot.core.errors import Conflict
from nodepilot.core.models import User
from workflows.models.skill import Skill
from workflows.resources.skills.package import read_package
from workflows.rights import Rights
from workflows.verbs.saving import require_valid


def upload_skill(actor: User | None, version: str, zip_file: bytes) -> Skill:
    Rights(actor).require_to("add", Skill)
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
