"""Once-keys, waiting runs and passwords from when values were text."""

from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.masking import sweeps
from executions.models import Execution, Step
from executions.models.masking import Sweep
from executions.retrying import verbs as retrying
from nodepilot.operations.backups.restoring import restore_backup
from nodepilot.operations.doctor import stored
from tests.support.api import PASSWORD
from tests.support.databases import other_database
from tests.support.engine import finish, wait_until
from tests.support.smtp import SmtpServer
from tests.support.text_values import KEYS
from workflows.models import Workflow, WorkflowVersion

pytestmark = pytest.mark.postgresql

KEPT = {"did": "kept", "roomy": False, "zip": "12345"}


def test_what_was_stored_as_text_carries_on_rightly(transactional_db, tmp_path, settings):
    """One test, since migrating takes seconds."""
    with other_database(tmp_path), SmtpServer() as server:
        server.use(settings)
        restore_backup(Path(__file__).parent / "releases" / "text-values.backup", PASSWORD)
        passwords = dict(
            Step.objects.filter(node_id="made").values_list("execution__workflow__name", "output")
        )
        wait_until(lambda: sweeps.carry_on() or not Sweep.objects.exists())
        assert_doctor_names_the_steps()

        with driving(clock=lambda: timezone.now() + timedelta(hours=1)):
            assert_waiting_runs_end_rightly(server, passwords["Later password"])
            assert_keys_are_recognised()

        shown = str([*Step.objects.values(), *Execution.objects.values()])
        assert len(passwords) == 3
        assert [each for each in (*passwords.values(), "made by a script") if repr(each)[1:-1] in shown] == []
        assert Step.objects.filter(node_id="say", output="got ***").exists()


def assert_doctor_names_the_steps():
    twice = [each.message.split("'")[1] for each in stored.workflows() if "escaped again" in each.message]
    assert twice == ["Late table", "Markup", "Table"]
    assert {each.message.split("'")[1] for each in stored.once_keys()} == set(KEYS)
    WorkflowVersion.objects.filter(name="Keys").update(published_at=timezone.now())
    assert list(stored.once_keys()) == []


def assert_waiting_runs_end_rightly(server, password):
    waited = Execution.objects.filter(steps__node_id="wait")
    ended = {run.workflow.name: finish(run) for run in list(waited)}

    assert [name for name, run in ended.items() if run.status != "Succeeded"] == ["Markup"]
    assert ended["Flag"].returned == KEPT
    assert sorted(ended["Items"].execution.children.values_list("return_json", flat=True)) == [
        '{"id":"2"}',
        '{"id":"4"}',
    ]
    mails = {mail.message["Subject"]: mail.text.strip() for mail in server.mails}
    for subject in ("Table", "Late"):
        assert mails.pop(subject).split()[:2] == ["<p><table>", "<colgroup><col/></colgroup>"]
    assert mails == {"Prose": "<p>A &amp; B</p>", "Password": password}

    assert "{{manual.text}} would be escaped" in ended["Markup"]["mail"].error
    assert finish(retrying.retry(None, ended["Markup"].execution, from_failed=True)).status == "Succeeded"
    assert server.mails[-1].text.strip() == "<p>&lt;b&gt;a&lt;/b&gt;</p>"


def assert_keys_are_recognised():
    keys = Workflow.objects.find("Keys")
    same, other = finish(verbs.start(None, keys)), finish(verbs.start(None, keys, {"ref": "2"}))

    assert [name for name in KEYS if not same[name].reason.startswith("Not repeated")] == []
    assert [name for name in KEYS if not other[name].reason.startswith("Not repeated")] == ["mixed"]
    assert finish(verbs.start(None, Workflow.objects.find("Recorded"))).returned == KEPT
