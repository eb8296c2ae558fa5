"""What can be done with named API tokens. Each verb checks permissions and writes the audit entry."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from knox.models import AuthToken

from nodepilot.core import audit
from nodepilot.core.bearer_secrets import checked_name, digest_of, new_secret
from nodepilot.core.errors import Conflict, Forbidden, NotFound, Refusal
from nodepilot.core.models import ApiToken, User
from nodepilot.core.quick_sql import Text, columns_of, compiled, instance_of
from nodepilot.core.roles import require

PREFIX = "npt_"
MOST_PER_USER = 100
_USUAL_DAYS = 90
_LISTED_AFTER_END = timedelta(days=30)
# Noting every use would make each read a write.
_LAST_USE_PRECISION = timedelta(minutes=1)


def usual_days() -> int:
    return min(_USUAL_DAYS, settings.NODEPILOT_TOKEN_MAX_DAYS)


def visible_tokens(actor: User) -> QuerySet[ApiToken]:
    tokens = ApiToken.objects.select_related("user")
    return tokens if actor.has_perm("core.view_apitoken") else tokens.filter(user=actor)


def visible_token(actor: User, pk: Any) -> ApiToken:
    token = visible_tokens(actor).filter(pk=pk).first()
    if token is None:
        raise NotFound(f"There is no token {pk}.")
    return token


def may_revoke(actor: User, token: ApiToken) -> bool:
    return token.user_id == actor.pk or actor.has_perm("core.delete_apitoken")


@transaction.atomic
def create_token(
    owner: User, name: str, expires_at: datetime | None = None, *, using: ApiToken | AuthToken | None = None
) -> tuple[ApiToken, str]:
    """The token and its secret. `using` is the token that the request came with, if any."""
    name = checked_name(name)
    stored = _hold_tokens_of(owner)
    parent = using if isinstance(using, ApiToken) else None
    live = ApiToken.objects.live().filter(user=owner)
    # The request was let in before the lock was taken. A revocation since then must not miss this token.
    if not stored or not stored.is_active or stored.session_secret != owner.session_secret:
        raise Forbidden("The account has just changed. Sign in again.")
    if parent and not live.filter(pk=parent.pk).exists():
        raise Forbidden("The token that you sent has just been revoked.")
    expires_at = _checked_expiry(expires_at, _end_of(using))
    if live.filter(name=name).exists():
        raise Conflict(f"You already have a token named '{name}'.")
    if live.count() >= MOST_PER_USER:
        raise Conflict(f"You have {MOST_PER_USER} tokens, which is the limit. Revoke one first.")
    long_ago = timezone.now() - _LISTED_AFTER_END
    ApiToken.objects.filter(Q(expires_at__lt=long_ago) | Q(revoked_at__lt=long_ago), user=owner).delete()
    secret = new_secret(PREFIX)
    token = ApiToken.objects.create(
        user=owner, name=name, digest=digest_of(secret), expires_at=expires_at, made_with=parent
    )
    origin = f", made with '{parent.name}'" if parent else ""
    audit.record(owner, "token.create", token, f"expires {_in_utc(expires_at)}{origin}")
    return token, secret


def _end_of(token: ApiToken | AuthToken | None) -> datetime | None:
    if token is None:
        return None
    return token.expires_at if isinstance(token, ApiToken) else token.expiry


def _checked_expiry(asked: datetime | None, end_of_callers_token: datetime | None) -> datetime:
    now, most_days = timezone.now(), settings.NODEPILOT_TOKEN_MAX_DAYS
    if asked is None:
        usual = now + timedelta(days=usual_days())
        return min(usual, end_of_callers_token or usual)
    if not now < asked <= now + timedelta(days=most_days):
        raise Refusal(f"A token must expire within the next {most_days} days.", field="expiresAt")
    if end_of_callers_token and asked > end_of_callers_token:
        raise Refusal(
            f"A token cannot outlive the one that makes it, which expires {_in_utc(end_of_callers_token)}. "
            "Make it in the admin, or sign in with a cookie.",
            field="expiresAt",
        )
    return asked


@transaction.atomic
def revoke_token(actor: User, token: ApiToken) -> None:
    """Also revokes the tokens that were made with it, or a thief would simply keep a copy."""
    if token.user_id != actor.pk:
        require(actor, "core.delete_apitoken", "revoke other users' tokens")
    _hold_tokens_of(token.user)
    generation, reason = [token.pk], ""
    while generation:
        _revoke(actor, ApiToken.objects.live().filter(pk__in=generation), reason)
        generation = list(ApiToken.objects.filter(made_with__in=generation).values_list("pk", flat=True))
        reason = f"derived from '{token.name}'"


def use_token(secret: str) -> ApiToken | None:
    """The live token that has this secret, with the use noted."""
    now = timezone.now()
    for row in _live_token(Text(digest_of(secret)), now):
        token = instance_of(ApiToken, row)
        token.user = instance_of(User, row[len(ApiToken._meta.fields) :])
        if token.last_used_at is None or now - token.last_used_at >= _LAST_USE_PRECISION:
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
        return token
    return None


@compiled
def _live_token(digest: Text, now: datetime) -> QuerySet[ApiToken, Any]:
    found = ApiToken.objects.live(now).filter(digest=digest, user__is_active=True).order_by()
    return found.values_list(*columns_of(ApiToken), *columns_of(User, "user__"))


def end_tokens_with_account(instance: User, created: bool, **_: Any) -> None:
    """After a user is saved. Whoever knew the old password may have made tokens with it."""
    if not created and (instance.has_new_password or instance.was_inactive):
        with transaction.atomic():
            reason = "the user was deactivated" if instance.was_inactive else "the password changed"
            _revoke(None, ApiToken.objects.live().filter(user=instance), reason)
            AuthToken.objects.filter(user=instance).delete()


def _revoke(actor: User | None, tokens: QuerySet[ApiToken], reason: str) -> None:
    for token in tokens.select_related("user"):
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        detail = f"of {token.user.username}"
        audit.record(actor, "token.revoke", token, f"{detail}: {reason}" if reason else detail)


def _hold_tokens_of(user: User) -> User | None:
    """Makes the changes to one user's tokens take turns."""
    return User.objects.select_for_update(no_key=True).filter(pk=user.pk).first()


def _in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
