from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client, RequestFactory

from nodepilot.core.addresses import client_address
from nodepilot.core.models import AuditEntry, FailedSignIn, User
from tests.support.admin import find, signed_in, text_of
from tests.support.api import PASSWORD, Api, problem

pytestmark = pytest.mark.postgresql

PAGE = "/admin/core/failedsignin/"
HERE, ELSEWHERE = "192.0.2.1", "192.0.2.2"


@pytest.fixture(autouse=True)
def user(make_user):
    return make_user("Viewer")


def by_api(password="wrong", name="viewer", address=HERE, **headers):
    body = {"username": name, "password": password}
    return Api().post("/auth/login", body, REMOTE_ADDR=address, headers=headers)


def by_form(password="wrong", name="viewer", address=HERE):
    return Client().post("/admin/login/", {"username": name, "password": password}, REMOTE_ADDR=address)


def fail(times=5, **options):
    return [by_api(**options).status_code for _ in range(times)]


def let_pass(minutes):
    FailedSignIn.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_the_fifth_failure_locks_out_even_the_right_password():
    assert fail() == [401, 401, 401, 401, 429]

    response = by_api(PASSWORD)

    assert problem(response, 429)["code"] == "TOO_MANY_REQUESTS"
    assert 0 < int(response["Retry-After"]) <= 900
    assert not response.cookies


def test_admin_and_api_share_one_count():
    fail(3)
    by_form()
    by_form()

    page = by_form(PASSWORD)

    assert page.status_code == by_api(PASSWORD).status_code == 429
    assert "Too many failed sign-ins" in page.text
    assert "nodepilot/admin.css" in page.text
    assert "sessionid" not in page.cookies


def test_a_stranger_does_not_lock_out_the_user_at_another_address():
    fail(address=ELSEWHERE)

    assert by_api(PASSWORD).status_code == 200
    assert by_api(PASSWORD, address=ELSEWHERE).status_code == 429


def test_attempts_during_a_lockout_do_not_prolong_it():
    fail()
    let_pass(14)
    assert int(by_api()["Retry-After"]) <= 60

    let_pass(1)

    assert by_api(PASSWORD).status_code == 200


def test_signing_in_clears_the_count():
    fail(4)
    by_api(PASSWORD)

    assert fail(4) == [401] * 4


def test_changing_headers_does_not_escape_the_count():
    for n in range(5):
        by_api(**{"User-Agent": f"agent {n}", "X-Forwarded-For": f"198.51.100.{n}"})

    assert by_api(PASSWORD).status_code == 429


def test_trying_many_names_locks_out_the_address_despite_sign_ins_between(settings):
    settings.NODEPILOT_LOGIN_ATTEMPTS = 2
    for n in range(20):
        assert by_api(PASSWORD).status_code == 200
        by_api(name=f"name{n}")

    assert by_api(PASSWORD).status_code == 429
    assert by_api(PASSWORD, address=ELSEWHERE).status_code == 200


def test_a_name_that_is_nobodys_gets_the_same_answers():
    assert fail(name="nobody") == fail(name="viewer")


def test_no_password_reaches_a_table_or_the_log(caplog):
    secret = "tall-green-door"
    for _ in range(5):
        form = {"username": secret, "password": secret, "pwd": secret}
        Client().post(f"/admin/login/?pass={secret}", form, headers={"User-Agent": secret, "Accept": secret})
        by_api(secret)

    assert FailedSignIn.objects.count() == AuditEntry.objects.filter(action="lockout.begin").count() == 2
    assert secret not in str([*FailedSignIn.objects.values(), *AuditEntry.objects.values(), caplog.text])


@pytest.mark.parametrize("name", ["a\0b", "x" * 100_000, "a\nb", "ß" * 150], ids=lambda name: ascii(name)[:9])
def test_odd_names_are_ordinary_failures(name):
    assert by_form(name=name).status_code == 200
    assert fail(name=name)[-1] == 429


def test_a_lockout_is_audited_once(user):
    fail(8)

    lockouts = AuditEntry.objects.filter(action__startswith="lockout")
    assert list(lockouts.values_list("action", "object_id", "detail")) == [
        ("lockout.begin", user.pk, f"from {HERE}")
    ]


def test_an_admin_lifts_a_lockout(make_user):
    fail()
    browser = signed_in(make_user("Admin"))
    page = browser.get(PAGE)
    assert "Locked out until" in text_of(page, "//tbody")

    browser.post(find(page, "//button/@formaction")[0])

    assert by_api(PASSWORD).status_code == 200
    assert AuditEntry.objects.get(action="lockout.lift").actor == "admin"


def test_lifting_frees_an_address_that_is_locked_out_as_a_whole(make_user, settings):
    settings.NODEPILOT_LOGIN_ATTEMPTS = 2
    for n in range(20):
        by_api(name=f"name{n}")

    signed_in(make_user("Admin")).post(f"{PAGE}{FailedSignIn.objects.first().pk}/lift/")

    assert not FailedSignIn.objects.exists()


@pytest.mark.parametrize(("role", "locked"), [("Operator", "viewer"), ("Admin", "root")])
def test_lifting_needs_the_right_and_no_fewer_rights_than_the_user(make_user, role, locked):
    User.objects.create_superuser("root")
    fail(name=locked)

    response = signed_in(make_user(role)).post(f"{PAGE}{FailedSignIn.objects.get().pk}/lift/")

    assert response.status_code == 403
    assert FailedSignIn.objects.exists()


def test_code_without_a_request_can_still_authenticate():
    assert not Client().login(username="viewer", password="wrong")
    assert Client().login(username="viewer", password=PASSWORD)


@pytest.mark.parametrize(
    ("proxies", "peer", "forwarded", "counted"),
    [
        (0, "10.0.0.1", "192.0.2.7", "10.0.0.1"),
        (1, "10.0.0.1", "198.51.100.1, 192.0.2.7", "192.0.2.7"),
        (2, "10.0.0.1", "198.51.100.1, 192.0.2.7:5123, 10.0.0.2", "192.0.2.7"),
        (2, "10.0.0.1", "192.0.2.7", "10.0.0.1"),
        (1, "10.0.0.1", "not\0an address", "10.0.0.1"),
        (1, "10.0.0.1", "[fd00::7]:5123", "fd00::7"),
        (0, "::ffff:192.0.2.7", "", "192.0.2.7"),
        (0, "2a00:1:2:3:4:5:6:7", "", "2a00:1:2:3::"),
        (0, "fe80::1%eth0", "", "fe80::1"),
        (0, "", "", "0.0.0.0"),
    ],
)
def test_only_trusted_proxies_name_the_address(settings, proxies, peer, forwarded, counted):
    settings.NODEPILOT_TRUSTED_PROXIES = proxies

    assert (
        client_address(RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == counted
    )
