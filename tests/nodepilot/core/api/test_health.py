import pytest
from django.db import OperationalError, connection

pytestmark = pytest.mark.django_db


def outage(*_):
    raise OperationalError("gone")


@pytest.mark.parametrize("probe", ["live", "ready"])
def test_the_probes_are_anonymous_text(client, probe):
    response = client.get(f"/healthz/{probe}")

    assert (response.status_code, response["Content-Type"], response.text) == (200, "text/plain", "Healthy")


def test_without_the_database_the_server_is_live_but_not_ready(client):
    with connection.execute_wrapper(outage):
        live, ready = client.get("/healthz/live"), client.get("/healthz/ready")

    assert (live.status_code, ready.status_code) == (200, 503)


def test_the_root_leads_to_the_admin(client):
    assert client.get("/")["Location"] == "/admin/"
