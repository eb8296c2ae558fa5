from datetime import datetime, timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from knox.models import AuthToken

from nodepilot.core.api.authentication import replace_token
from tests.support.api import PASSWORD, Api, problem, workflow_body


@pytest.fixture
def user(make_user):
    return make_user("Operator")


@pytest.fixture
def browser(user):
    api = Api()
    api.log_in(user.username, token=False)
    return api


def csrf(api, header="X-CSRFToken"):
    return {header: api.client.cookies["csrftoken"].value}


def test_a_token_login_grants_eight_hours_and_sets_no_cookie(user):
    before = timezone.now()
    response = Api().log_in("operator")

    body = response.json()
    assert body.keys() == {"token", "userId", "username", "role", "expiresAt"}
    assert (body["userId"], body["username"], body["role"]) == (str(user.pk), "operator", "Operator")
    assert body["expiresAt"].endswith("Z")
    assert before <= datetime.fromisoformat(body["expiresAt"]) - timedelta(hours=8) <= timezone.now()
    assert not response.cookies
    assert "no-store" in response["Cache-Control"]


def test_the_token_says_who_is_calling(user):
    assert Api(user).get("/auth/me").json() == {
        "id": str(user.pk),
        "username": "operator",
        "role": "Operator",
    }


@pytest.mark.parametrize(
    ("username", "password"),
    [("operator", "wrong"), ("nobody", PASSWORD), ("", ""), ("oper\0ator", "\0"), ("\ud800", "\ud800")],
    ids=ascii,
)
def test_wrong_credentials_all_get_the_same_answer(user, username, password):
    body = problem(Api().log_in(username, password), 401)

    assert (body["code"], body["detail"]) == ("UNAUTHORIZED", "The username or password is wrong.")


def test_a_stale_token_does_not_block_a_new_login(user):
    api = Api()
    api.token = "stale"

    assert api.log_in("operator").status_code == 200


@pytest.mark.parametrize(
    "header", ["Bearer nope", "Bearer", "Bearer a b", "Bearer \xff\0", "Basic YTpi"], ids=ascii
)
def test_a_bad_authorization_header_is_401(user, header):
    response = Api().get("/auth/me", headers={"Authorization": header})

    problem(response, 401)
    assert response["WWW-Authenticate"] == "Bearer"


def test_an_expired_token_is_refused(user):
    api = Api(user)
    AuthToken.objects.update(expiry=timezone.now())

    problem(api.get("/auth/me"), 401)


def test_a_login_clears_away_expired_tokens(user):
    Api(user)
    AuthToken.objects.update(expiry=timezone.now())

    Api(user)

    assert AuthToken.objects.count() == 1


def test_a_deactivated_user_is_out_at_once(user):
    api = Api(user)
    user.is_active = False
    user.save()

    problem(api.get("/auth/me"), 401)
    problem(api.log_in("operator"), 401)


def test_a_new_password_ends_all_tokens(user):
    api = Api(user)
    user.set_password("another horse")
    user.save()

    problem(api.get("/auth/me"), 401)


def test_refresh_replaces_the_token_and_keeps_its_end(user):
    api = Api(user)
    end = timezone.now() + timedelta(hours=1)
    AuthToken.objects.update(expiry=end)

    body = api.post("/auth/refresh").json()

    assert datetime.fromisoformat(body["expiresAt"]) == AuthToken.objects.get().expiry == end
    problem(api.get("/auth/me"), 401)
    api.token = body["token"]
    assert api.get("/auth/me").status_code == 200


def test_two_refreshes_of_one_token_yield_one_new_token(user):
    Api(user)
    first, second = AuthToken.objects.get(), AuthToken.objects.get()

    assert replace_token(first)
    assert replace_token(second) is None
    assert AuthToken.objects.count() == 1


def test_logout_revokes_only_the_token_that_was_sent(user):
    leaving, staying = Api(user), Api(user)

    assert leaving.post("/auth/logout").status_code == 204

    problem(leaving.get("/auth/me"), 401)
    assert staying.get("/auth/me").status_code == 200


def test_a_cookie_login_hands_out_no_token(user):
    api = Api()
    response = api.log_in("operator", token=False)

    assert response.json() == {"userId": str(user.pk), "username": "operator", "role": "Operator"}
    assert response.cookies["sessionid"]["httponly"]
    assert api.get("/auth/me").json()["username"] == "operator"


def test_a_cookie_login_cannot_come_from_a_form(user):
    response = Api().post(
        "/auth/login", {"username": "operator", "password": PASSWORD}, content_type="text/plain"
    )

    assert "application/json" in problem(response, 400)["detail"]
    assert not response.cookies


@pytest.mark.parametrize("headers", [{}, {"X-CSRFToken": "a" * 32}])
def test_a_write_with_the_cookie_needs_the_csrf_token(browser, headers):
    assert (
        problem(browser.post("/workflows", workflow_body(), headers=headers), 403)["code"] == "csrf_mismatch"
    )


@pytest.mark.parametrize("header", ["X-CSRFToken", "X-CSRF-Token"])
@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded"])
def test_a_write_with_the_cookie_and_the_csrf_token_passes(browser, header, content_type):
    body = workflow_body(description="&" * 2000)

    response = browser.post("/workflows", body, headers=csrf(browser, header), content_type=content_type)

    assert response.status_code == 201


def test_refresh_replaces_the_cookie_and_keeps_its_end(browser):
    end = timezone.now() + timedelta(hours=1)
    Session.objects.update(expire_date=end)
    old = Session.objects.get()

    response = browser.post("/auth/refresh", headers=csrf(browser))

    new = Session.objects.get()
    assert "token" not in response.json()
    assert new.pk != old.pk
    assert new.expire_date == end
    assert browser.get("/auth/me").status_code == 200


def test_logout_ends_the_cookie_session_on_the_server(browser):
    assert browser.post("/auth/logout", headers=csrf(browser)).status_code == 204

    assert not Session.objects.exists()


def test_methods_offers_only_the_local_login():
    assert Api().get("/auth/methods").json() == {
        "local": True,
        "ldap": False,
        "windows": False,
        "windowsEndpoint": None,
        "oidc": False,
        "oidcEndpoint": None,
        "oidcDisplayName": None,
    }
