from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from nodepilot.core import api_tokens
from nodepilot.core.errors import Conflict, Forbidden
from nodepilot.core.models import ApiToken, AuditEntry, User
from tests.support.admin import find, signed_in, text_of
from tests.support.api import PASSWORD, Api, problem, stored_workflow

PAGE = "/admin/core/apitoken/"


@pytest.fixture
def user(make_user):
    return make_user("Viewer")


def holding(secret):
    api = Api()
    api.token = secret
    return api


def with_token(user, name="deploy", days=30):
    token, secret = api_tokens.create_token(user, name, timezone.now() + timedelta(days=days))
    return token, holding(secret)


def works(api):
    return api.get("/auth/me").status_code == 200


def in_days(days):
    return (timezone.now() + timedelta(days=days)).isoformat()


def test_a_token_acts_as_its_user(user):
    _, api = with_token(user)

    assert api.get("/auth/me").json()["username"] == "viewer"
    problem(api.post(f"/workflows/{stored_workflow().pk}/execute"), 403)


def test_the_secret_is_in_the_first_answer_and_nowhere_else(user):
    api = Api(user)

    secret = api.post("/tokens", {"name": "deploy"}).json()["token"]

    assert works(holding(secret))
    kept = [api.get("/tokens").text, *ApiToken.objects.values(), *AuditEntry.objects.values()]
    assert secret[4:] not in str(kept)


def test_the_list_shows_the_last_use(user):
    _, api = with_token(user)
    assert Api(user).get("/tokens").json()[0]["lastUsedAt"] is None

    api.get("/auth/me")

    assert Api(user).get("/tokens").json()[0]["lastUsedAt"]


def test_an_expired_token_is_refused(user):
    _, api = with_token(user)
    ApiToken.objects.update(expires_at=timezone.now())

    problem(api.get("/auth/me"), 401)


def test_revoking_ends_the_token_and_is_audited_once(user):
    token, api = with_token(user)

    assert [Api(user).delete(f"/tokens/{token.pk}").status_code for _ in range(2)] == [204, 204]

    assert not works(api)
    entries = AuditEntry.objects.filter(actor="viewer", object_id=token.pk).order_by("at")
    assert [entry.action for entry in entries] == ["token.create", "token.revoke"]


def test_revoking_reaches_the_tokens_that_were_made_with_it(user):
    token, api = with_token(user)
    child = holding(api.post("/tokens", {"name": "child"}).json()["token"])
    grandchild = holding(child.post("/tokens", {"name": "grandchild"}).json()["token"])
    _, unrelated = with_token(user, "other")

    api_tokens.revoke_token(user, token)

    assert [works(each) for each in (child, grandchild, unrelated)] == [False, False, True]


def test_a_request_that_overlaps_a_revocation_makes_no_token(user):
    token, _ = with_token(user)
    api_tokens.revoke_token(user, token)

    with pytest.raises(Forbidden):
        api_tokens.create_token(user, "late", using=token)


def test_other_users_tokens_do_not_exist_for_an_operator(user, make_user):
    token, _ = with_token(user)
    other = Api(make_user("Operator"))

    assert other.get("/tokens").json() == []
    problem(other.delete(f"/tokens/{token.pk}"), 404)
    assert signed_in(other.user).post(f"{PAGE}{token.pk}/revoke/").status_code == 404


def test_an_admin_sees_and_revokes_everyones(user, make_user):
    token, api = with_token(user)
    administrator = Api(make_user("Admin"))

    assert [each["username"] for each in administrator.get("/tokens").json()] == ["viewer"]
    administrator.delete(f"/tokens/{token.pk}")
    assert not works(api)


def test_a_token_cannot_make_one_that_outlives_it(user):
    for api in (with_token(user, days=1)[1], Api(user)):
        refusal = problem(api.post("/tokens", {"name": "longer", "expiresAt": in_days(2)}), 400)

        assert "outlive" in refusal["detail"]


def test_by_default_a_new_token_ends_with_the_one_that_made_it(user):
    token, api = with_token(user, days=1)

    made = api.post("/tokens", {"name": "copy"}).json()

    assert datetime.fromisoformat(made["expiresAt"]) == token.expires_at


@pytest.mark.parametrize(("days", "status"), [(-1, 400), (364, 201), (366, 400)])
def test_a_cookie_session_makes_tokens_of_up_to_a_year(user, days, status):
    api = Api()
    api.log_in("viewer", token=False)
    csrf = {"X-CSRFToken": api.client.cookies["csrftoken"].value}

    assert api.post("/tokens", {"name": "a", "expiresAt": in_days(days)}, headers=csrf).status_code == status


def test_a_named_token_cannot_be_refreshed(user):
    _, api = with_token(user)

    problem(api.post("/auth/refresh"), 400)
    assert works(api)


def test_logout_revokes_the_named_token_that_was_sent(user):
    _, api = with_token(user)

    assert api.post("/auth/logout").status_code == 204
    assert not works(api)


@pytest.mark.parametrize("name", ["", " ", "a\0", "\ud800", "a\nb", "x" * 101, 7], ids=ascii)
def test_odd_names_are_refused(user, name):
    problem(Api(user).post("/tokens", {"name": name}), 400)


def test_a_user_has_a_limited_number_of_tokens(user, monkeypatch):
    monkeypatch.setattr(api_tokens, "MOST_PER_USER", 1)
    with_token(user)

    with pytest.raises(Conflict, match="limit"):
        with_token(user, "second")


def test_tokens_that_ended_long_ago_are_cleared_away(user):
    with_token(user, "old")
    ApiToken.objects.update(expires_at=timezone.now() - timedelta(days=31))

    token, _ = with_token(user)

    assert list(ApiToken.objects.all()) == [token]


@pytest.mark.parametrize("change", [lambda user: user.set_password("other"), User.set_unusable_password])
def test_a_new_or_disabled_password_revokes_the_tokens(user, change):
    _, api = with_token(user)

    change(user)
    user.save()

    assert not works(api)
    assert AuditEntry.objects.get(action="token.revoke").detail == "of viewer: the password changed"


def test_rehashing_the_same_password_keeps_the_tokens(user, settings):
    _, api = with_token(user)
    settings.PASSWORD_HASHERS = [
        "django.contrib.auth.hashers.ScryptPasswordHasher",
        *settings.PASSWORD_HASHERS,
    ]

    assert user.check_password(PASSWORD)

    assert User.objects.get().password.startswith("scrypt")
    assert works(api)


def test_reactivating_a_user_brings_no_token_back(user):
    named, from_login = with_token(user)[1], Api(user)

    for user.is_active in (False, True):
        user.save()

    assert not works(named)
    assert not works(from_login)


def test_a_user_without_a_role_makes_and_revokes_a_token_in_the_admin(make_user):
    browser = signed_in(make_user(None))
    assert PAGE in find(browser.get("/admin/"), "//a/@href")

    made = browser.post(f"{PAGE}add/", {"name": "deploy", "days": 365})

    secret = text_of(made, "//*[@id='secret']")
    assert works(holding(secret))
    assert "no-store" in made["Cache-Control"]
    listing = browser.get(PAGE)
    assert secret not in listing.text
    browser.post(find(listing, "//tbody//a[.='Revoke']/@href")[0])
    assert not works(holding(secret))


def test_sending_the_form_again_makes_no_second_token(user):
    browser = signed_in(user)

    answers = [browser.post(f"{PAGE}add/", {"name": "deploy", "days": 7}) for _ in range(2)]

    assert "already have a token" in text_of(answers[1])
    assert ApiToken.objects.count() == 1
