"""Writing model profiles, and choosing the active one."""

import math

from django.db import IntegrityError, transaction

from nodepilot.core import audit
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, field_refusal
from nodepilot.core.models import User
from workflows.definition.web import flaw_in_url
from workflows.models.model_profile import ModelProfile
from workflows.resources.verbs import kept_secret, record_saving, require_may_save
from workflows.verbs.saving import editable_fields, require_valid, stored_state

MOST_KEY_CHARACTERS = 8192


@transaction.atomic
def save_profile(actor: User | None, profile: ModelProfile, api_key: str | None) -> None:
    """Save the profile's fields as set on it. A key of None keeps the stored one, and "" removes it.

    A new profile becomes the active one if there is none.
    """
    require_may_save(actor, profile)
    require_valid(profile)
    if flaw := flaw_in_url(profile.base_url):
        raise field_refusal("base_url", flaw)
    if profile.temperature is not None and math.isnan(profile.temperature):
        raise field_refusal("temperature", "must be a number.")
    stored = stored_state(profile)
    profile.sealed_api_key = _key_to_store(profile, stored, api_key)
    profile.save(update_fields=[*editable_fields(profile), "sealed_api_key"] if stored else None)
    detail = profile.model if api_key is None else f"{profile.model}, {'new' if api_key else 'no'} key"
    record_saving(actor, profile, stored, detail)
    if not stored and not ModelProfile.objects.filter(is_active=True).exists():
        _make_active(actor, profile)


@transaction.atomic
def activate_profile(actor: User | None, profile: ModelProfile) -> None:
    require_may_save(actor, profile)
    stored_state(profile)
    others = ModelProfile.objects.filter(is_active=True).exclude(pk=profile.pk)
    earlier = others.first()
    others.update(is_active=False)
    _make_active(actor, profile, f"instead of '{earlier}'" if earlier else "")


def _make_active(actor: User | None, profile: ModelProfile, detail: str = "") -> None:
    try:
        changed = ModelProfile.objects.filter(pk=profile.pk, is_active=False).update(is_active=True)
    except IntegrityError:
        raise Conflict("Somebody activated another profile at the same moment. Try again.") from None
    if changed:
        audit.record(actor, "modelprofile.activate", profile, detail)
    profile.is_active = True


def _key_to_store(profile: ModelProfile, stored: ModelProfile | None, key: str | None) -> str:
    if key is None:
        refusal = field_refusal("api_key", "enter it again or remove it, since the base URL changes.")
        return kept_secret(profile, stored, "sealed_api_key", ["base_url"], refusal)
    key = key.strip()
    if len(key) > MOST_KEY_CHARACTERS or not (key.isascii() and key.isprintable()):
        raise field_refusal(
            "api_key", f"must be one line of at most {MOST_KEY_CHARACTERS:,} ASCII characters."
        )
    return seal(key) if key else ""
