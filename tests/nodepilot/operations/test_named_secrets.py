"""Tokens that an earlier release stored in clear."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.masking import sweeps
from executions.models import Execution, Step
from executions.models.masking import Sweep
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, wait_until
from tests.support.http import HttpServer

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

TOKEN, PHRASE = "tok-81c2e0aa", "open sesame"


def test_a_waiting_run_sends_its_token_and_shows_it_nowhere():
    with HttpServer() as server:
        server.on("/use", {})
        headers = {"X-Auth": "{{login.json.access_token}}", "X-Phrase": "{{manual.passphrase}}"}
        steps = chain(
            node("login", "log", {"message": "soon a token"}),
            node("wait", "delay", {"seconds": 600}),
            node("use", "restApi", {"url": server.url("/use"), "headers": headers}),
        )
        with driving():
            run = verbs.start(None, publish(steps))
            wait_until(Step.objects.filter(node_id="wait", wake_at__isnull=False).exists)
        Step.objects.filter(node_id="login").update(output=f'{{"access_token":"{TOKEN}"}}', sealed_result="")
        Execution.objects.update(inputs_json=f'{{"passphrase":"{PHRASE}"}}')

        import_module("executions.migrations.0014_named_secrets").have_named_secrets_masked(apps, None)
        wait_until(lambda: sweeps.carry_on() or not Sweep.objects.exists())
        with driving(clock=lambda: timezone.now() + timedelta(hours=1)):
            assert finish(run).status == "Succeeded"

    assert [server.requests[0].headers[name] for name in headers] == [TOKEN, PHRASE]
    shown = str([*Step.objects.values(), *Execution.objects.values()])
    assert [each for each in (TOKEN, PHRASE) if each in shown] == []
