"""Writing model profiles, choosing the active one, and the off switch."""

import math

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from nodepilot.core import audit
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, field_refusal
from nodepilot.core.models import User
from nodepilot.core.roles import require
from workflows.definition.endpoint_urls import flaw_in_url
from workflows.models.model_profile import ModelProfile
from workflows.verbs.saving import editable_fields, require_valid, stored_state

MOST_KEY_CHARACTERS = 8192


def visible_profiles(actor: User | None) -> QuerySet[ModelProfile]:
    require(actor, "workflows.view_modelprofile", "see model profiles")
    return ModelProfile.objects.all()


@transaction.atomic
def save_profile(actor: User | None, profile: ModelProfile, api_key: str | None) -> None:
    """Save the profile's fields as set on it. A key of None keeps the stored one, and "" removes it.

    A new profile becomes the active one if there is none.
    """
    action = "add" if profile._state.adding else "change"
    require(actor, f"workflows.{action}_modelprofile", f"{action} model profiles")
    require_valid(profile)
    if flaw := flaw_in_url(profile.base_url):
        raise field_refusal("base_url", flaw)
    if profile.temperature is not None and math.isnan(profile.temperature):
        raise field_refusal("temperature", "must be a number.")
    stored = stored_state(profile)
    profile.sealed_api_key = _key_to_store(profile, stored, api_key)
    profile.save(update_fields=[*editable_fields(profile), "sealed_api_key"] if stored else None)
    detail = profile.model if api_key is None else f"{profile.model}, {'new' if api_key else 'no'} key"
    audit.record(actor, "modelprofile.change" if stored else "modelprofile.create", profile, detail)
    if not stored and not ModelProfile.objects.filter(is_active=True).exists():
        _make_active(actor, profile)


@transaction.atomic
def activate_profile(actor: User | None, profile: ModelProfile) -> None:
    require(actor, "workflows.change_modelprofile", "change model profiles")
    stored_state(profile)
    ModelProfile.objects.filter(is_active=True).exclude(pk=profile.pk).update(is_active=False)
    _make_active(actor, profile)


@transaction.atomic
def switch_profile(actor: User | None, profile: ModelProfile, *, enabled: bool) -> None:
    require(actor, "workflows.change_modelprofile", "change model profiles")
    if ModelProfile.objects.filter(pk=profile.pk, is_enabled=not enabled).update(is_enabled=enabled):
        audit.record(actor, "modelprofile.enable" if enabled else "modelprofile.disable", profile)
    profile.is_enabled = enabled


@transaction.atomic
def delete_profile(actor: User | None, profile: ModelProfile) -> None:
    require(actor, "workflows.delete_modelprofile", "delete model profiles")
    audit.record(actor, "modelprofile.delete", profile)
    profile.delete()


def _make_active(actor: User | None, profile: ModelProfile) -> None:
    try:
        changed = ModelProfile.objects.filter(pk=profile.pk, is_active=False).update(is_active=True)
    except IntegrityError:
        raise Conflict("Somebody activated another profile at the same moment. Try again.") from None
    if changed:
        audit.record(actor, "modelprofile.activate", profile)
    profile.is_active = True


def _key_to_store(profile: ModelProfile, stored: ModelProfile | None, key: str | None) -> str:
    if key is None:
        # Otherwise whoever may edit the profile could have the key sent to them.
        if stored and stored.sealed_api_key and stored.base_url != profile.base_url:
            raise field_refusal("api_key", "enter it again or remove it, since the base URL changes.")
        return stored.sealed_api_key if stored else ""
    key = key.strip()
    if len(key) > MOST_KEY_CHARACTERS or not (key.isascii() and key.isprintable()):
        raise field_refusal(
            "api_key", f"must be one line of at most {MOST_KEY_CHARACTERS:,} ASCII characters."
        )
    return seal(key) if key else ""
