import json
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

from nodepilot.server.log_formats import JsonFormatter
from tests.support.definitions import chain, node
from tests.support.engine import run, set_global
from tests.support.scripted import Scripted, act

PAGE = Path(__file__).parents[3] / "docs/operating/deployment.md"
PROBE = """
import json, logging, django
django.setup()
from django.core.management import call_command
from django.test import Client
call_command("check", deploy=True, fail_level="WARNING")
client = Client(headers={"Host": "localhost"})
proxied = client.get("/", headers={"X-Forwarded-Proto": "https"})
facts = [client.get("/admin/")["Location"], proxied["Location"], client.get("/metrics").status_code]
logging.getLogger("nodepilot").info(json.dumps([*facts, proxied["Strict-Transport-Security"]]))
"""


def test_the_documented_settings_pass_the_deployment_check(tmp_path):
    documented = dict(re.findall(r"^(NODEPILOT_\w+)=(\S+)$", PAGE.read_text("utf-8"), re.MULTILINE))
    own = {
        "NODEPILOT_HOME": str(tmp_path),
        "NODEPILOT_DATABASE_URL": "",
        "DJANGO_SETTINGS_MODULE": "nodepilot.settings",
    }

    done = subprocess.run(
        [sys.executable, "-c", PROBE],
        env=os.environ | documented | own,
        cwd=PAGE.parents[2],
        capture_output=True,
        text=True,
    )

    assert "no issues (0 silenced)" in done.stdout, done.stderr
    plain, proxied, probe, hsts = json.loads(json.loads(done.stderr.splitlines()[-1])["message"])
    assert (plain, proxied, probe) == (documented["NODEPILOT_URL"] + "/admin/", "/admin/", 401)
    assert hsts.startswith("max-age=31536000")


def test_a_json_log_line_names_run_and_step_and_masks_secrets(transactional_db, caplog):
    set_global("token", "very-secret-value", secret=True)

    with caplog.at_level(logging.INFO):
        ended = run(chain(node("tell", "log", {"message": "one\ntwo {{globals.token}}"}))).execution

    (line,) = [JsonFormatter().format(each) for each in caplog.records if each.name == "executions.steps"]
    fields = json.loads(line)
    assert "\n" not in line
    assert (fields["run_id"], fields["step_id"], fields["level"]) == (str(ended.pk), "tell", "INFO")
    assert fields["message"].endswith("two ***")


def test_a_failed_run_is_logged_on_one_line_without_secrets(transactional_db, caplog):
    set_global("token", "very-secret-value", secret=True)
    run(chain(node("fine")))

    ended = run(chain(act("bad", fail="one\n{{globals.token}}")), types=[Scripted()]).execution

    (record,) = [each for each in caplog.records if each.name == "executions.runs"]
    assert (record.run_id, record.getMessage()) == (
        ended.pk,
        rf"""run {ended.pk} failed: 'Activity "bad" failed: one\n***'""",
    )
