"""From a webhook call through the engine to the mailbox, on real processes with two clusters."""

import pytest

from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.installation import Refused
from tests.support.smtp import SmtpServer


def test_an_overlap_alerts_nobody_and_three_partial_runs_send_one_warning_and_one_all_clear(
    installation, marks
):
    hook = node("hook", "webhookTrigger", {"secret": "open sesame"})
    crm = node("crm", "log", {"message": "{{manual.webhookQuery_crm}}", "onError": "tolerate"})
    with SmtpServer() as smtp:
        installation.configure(**smtp.variables, WORKERS=3)
        installation.serve()
        installation.start("worker")
        workflow = installation.publish(chain(hook, marks.step("work", gated=True), crm), "Follow-up")
        limit = {"maxConcurrentExecutions": 1, "onLimit": "skip"}
        installation.api("PUT", f"/workflows/{workflow}/concurrency-limit", limit)
        for name, runs, partial_is_bad in (("streak", 3, True), ("failure", 1, False)):
            rule = {
                "name": name,
                "workflowId": workflow,
                "condition": "streak",
                "emails": ["ops@example.test"],
            }
            installation.api("POST", "/alerts/rules", rule | {"runs": runs, "partialIsBad": partial_is_bad})
        wait_until(lambda: len(installation.sql("SELECT id FROM core_clusterheartbeat")) == 2, 120, pause=0.2)

        def start(query=""):
            return installation.api(
                "POST", f"/webhooks/Follow-up{query}", headers={"X-Webhook-Secret": "open sesame"}
            )["executionId"]

        def counted(runs):
            wait_until(
                lambda: (
                    len(installation.sql("SELECT run_id FROM executions_alertmark WHERE NOT is_awaited"))
                    >= runs
                ),
                pause=0.2,
            )
            return installation.api("GET", "/alerts/deliveries")["total"]

        marks.open_gate()
        assert installation.finish(start())["outcome"] == "partial"
        marks.gate.unlink()
        slow = start()
        with pytest.raises(Refused, match="run_skipped"):
            start()
        marks.open_gate()
        assert installation.finish(slow)["outcome"] == "partial"
        assert counted(3) == 0

        installation.finish(start())
        wait_until(lambda: smtp.mails, what="the warning")
        assert [installation.finish(start(each))["outcome"] for each in ("", "?crm=up", "?crm=up")] == [
            "partial",
            "ok",
            "ok",
        ]
        wait_until(lambda: smtp.mails[1:], what="the all-clear")

        assert counted(7) == 2
        assert [mail.message["Subject"].strip() for mail in smtp.mails] == [
            "[NodePilot] Alert: 'Follow-up' failed or succeeded only in part 3 times in a row.",
            "[NodePilot] All clear: 'Follow-up' has succeeded again.",
        ]
        assert "Step 'crm'" in smtp.mails[0].text
