"""NodePilot's Windows code paths. Wine has no PowerShell, so no step here needs it."""

import json
from uuid import UUID

import pytest
import requests

from tests.support.definitions import chain, node, trigger
from tests.support.engine import wait_until
from tests.support.http import HttpServer
from tests.support.wsman.certificates import Certificates

pytestmark = pytest.mark.full

TEXT = "Łódź ✓"
# These two change the user's root authorities in the Wine prefix.
FORGET_AUTHORITIES = r"""
import winreg
roots = winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\SystemCertificates\Root\Certificates")
while winreg.QueryInfoKey(roots)[0]:
    winreg.DeleteKey(roots, winreg.EnumKey(roots, 0))
"""
TRUST_AUTHORITY = """
import ctypes, ssl
der = ssl.PEM_cert_to_DER_cert(open("ca.pem").read())
assert ctypes.windll.crypt32.CertAddEncodedCertificateToSystemStoreW("Root", der, len(der))
"""


def test_serve_runs_workflows_fires_triggers_outlives_a_worker_and_stops_on_ctrl_c(windows, tmp_path):
    def fired_run(kind):
        def runs():
            return windows.sql(f"SELECT id FROM executions_execution WHERE triggered_by = '{kind}'")

        return windows.finish(UUID(wait_until(runs, 180, f"a run by {kind}", pause=1)[0][0]))

    def driver():
        query = "SELECT pid FROM executions_driverlease WHERE is_resident"
        return wait_until(lambda: windows.sql(query), 180, "a driver", pause=1)[0][0]

    server = windows.serve()
    assert requests.get(f"{windows.url}/healthz/ready", proxies={"http": ""}, timeout=60).status_code == 200

    doubling = node("twice", "transform", {"expression": "21 * 2"})
    workflow = windows.publish(chain(doubling, node("wait", "delay", {"seconds": 3}), node("last")))
    run = windows.finish(windows.execute(workflow), seconds=180)
    assert (run["status"], run["steps"]["twice"]["output"]) == ("Succeeded", "42")

    (inbox := tmp_path / "inbox").mkdir()
    watching = node("start", "fileWatcherTrigger", {"directory": windows.path_of(inbox)})
    windows.publish(chain(watching, node("name", "log", {"message": "{{manual.fileName}}"})), "Files")
    healthy = "SELECT 1 FROM triggers_triggersource WHERE health = 'healthy'"
    wait_until(lambda: windows.sql(healthy), 180, "the folder to be watched", pause=1)
    (inbox / "order.txt").write_text("x")
    assert fired_run("fileWatcherTrigger")["steps"]["name"]["output"] == "order.txt"

    timing = node("start", "scheduleTrigger", {"cronExpression": "*/5 * * * * ?"})
    windows.publish(chain(timing, node("tick", "log", {"message": TEXT})), "Clock")
    assert fired_run("scheduleTrigger")["status"] == "Succeeded"
    server.says(TEXT)

    victim, interrupted = driver(), windows.execute(workflow)
    assert windows.python("-c", f"import psutil; psutil.Process({victim}).kill()").wait() == 0
    for run_id in (interrupted, windows.execute(workflow)):
        assert windows.finish(run_id, seconds=180)["status"] == "Succeeded"
    assert driver() != victim

    server.press_ctrl_c()

    assert server.wait() == 0
    assert server.output.count("has started.") == server.output.count("has stopped.") == 1
    assert "Traceback" not in server.output
    assert windows.sql("SELECT 1 FROM executions_driverlease") == []


def test_run_writes_utf8_into_a_pipe_and_trusts_only_the_right_certificate(windows, tmp_path):
    """Wine 8 can neither match an address in a certificate nor verify against NODEPILOT_CA_FILE.

    It also accepts a chain that ends before its root, so this server sends the root along.
    """
    certificates = Certificates(["localhost"], tmp_path)
    (tmp_path / "ca.pem").write_text(certificates.ca_pem)
    (chain_file := tmp_path / "chain.pem").write_text(
        (tmp_path / "listener.pem").read_text() + certificates.ca_pem
    )
    certificates.context.load_cert_chain(chain_file)
    call = node("call", "restApi", {"url": "{{manual.url | raw}}"})
    (tmp_path / "call.json").write_text(json.dumps(chain(trigger(url=""), call)))

    def run(url):
        running = windows.start("run", "call.json", "-p", f"url={url}")
        return running.wait(), running.output

    with HttpServer(certificates.context) as server:
        server.on("/", TEXT)
        assert windows.python("-c", FORGET_AUTHORITIES).wait() == 0
        unknown = run(server.url(host="localhost"))
        assert windows.python("-c", TRUST_AUTHORITY).wait() == 0
        misnamed, trusted = run(server.url()), run(server.url(host="localhost"))

    assert (trusted[0], TEXT in trusted[1]) == (0, True), trusted[1]
    for code, output in (unknown, misnamed):
        assert (code, "was not accepted" in output) == (1, True), output
    assert len(server.requests) == 1
