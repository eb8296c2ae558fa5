"""Random workflows with planted secrets go out, come in as if on another instance, and go out again."""

import json
import re

from django.db import transaction
from django.urls import reverse
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from nodepilot.core.crypto import seal
from tests.support.admin import signed_in, workflow_url
from tests.support.api import Api, stored_credential, stored_machine
from tests.support.definitions import chain, compare, node, output_of
from tests.support.engine import set_global
from tests.support.portability import bring_in, script_on, stored_server, stored_skill, team
from workflows.models import Credential, Machine, Workflow
from workflows.models.connection import Connection
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill
from workflows.portability.exporting import export_workflows
from workflows.verbs.editing import Draft, create, limit_concurrency

# Every planted secret holds this, so finding any piece of one is a single search.
CORE = "Zq7xK9"
KNOWN = [f"{CORE}-global ü&", f"{CORE}-credential", f"{CORE}-mcp", f"{CORE}-database"]
PLANTED = [
    *KNOWN,
    f"{CORE}-global%20%C3%BC%26",
    f"$password = '{CORE} in a script'",
    f"https://svc:{CORE}@a.invalid/?token={CORE}",
    f"Authorization: Bearer {CORE}",
    f"ghp_{CORE * 6}",
]
NOISE = st.text(max_size=12) | st.sampled_from(["{{globals.key}}", "***", "'", '"', "\0", "\ud800", "token"])
TEXTS = st.lists(NOISE | st.sampled_from(PLANTED), min_size=1, max_size=4).map("\n".join)
KINDS = ["script", "team", "request", "hook", "decision", "call", "loop", "custom", "note"]
STEPS = st.lists(st.tuples(st.sampled_from(KINDS), TEXTS), min_size=1, max_size=5)
WORKFLOWS = st.lists(
    st.tuples(STEPS, TEXTS, st.sampled_from([None, "queue", "skip"])), min_size=1, max_size=3
)


def furnish():
    """The same things each time, under new ids."""
    for model in (Workflow, Machine, Credential, Skill, McpServer):
        model.objects.all().delete()
    server = stored_server(sealed_secrets=seal({"Authorization": f"Bearer {KNOWN[2]}"}))
    return [
        str(each.pk)
        for each in (stored_machine(), stored_credential(password=KNOWN[1]), stored_skill(), server)
    ]


def step(id, kind, text, ids, callee):
    machine, credential, skill, server = ids
    tools = [{"name": "mcp", "mcpServerId": server, "mcpToolName": "search"}]
    cases = [{"name": "a", "condition": compare(output_of("start"), "==", text)}]
    return {
        "script": script_on(machine, id, text, credentialId=credential, label=text),
        "team": team(id, instructions=text, targetMachineId=machine, skillIds=[skill], tools=tools),
        "request": node(id, "restApi", {"url": text, "headers": {"X-Api-Key": CORE, KNOWN[1]: text}}),
        "hook": node(id, "webhookTrigger", {"secret": CORE + text}),
        "decision": node(id, "decision", {"cases": cases}),
        "call": node(id, "startWorkflow", {"workflowNameOrId": callee, "parameters": {"dbPassword": CORE}}),
        "loop": node(id, "forEach", {"items": text, "inline": chain(script_on(machine, script=text))}),
        "custom": node(id, "custom:mine", {"input": text, "token": CORE}),
        "note": node(id, "note", text=text),
    }[kind]


def without_ids_and_times(export):
    """Each id becomes its rank, so that a reference to the wrong thing still differs."""
    ranks = {}
    text = re.sub(r'"exportedAt": ".*"', "", export.decode())
    return re.sub(r"[0-9a-f-]{36}", lambda match: str(ranks.setdefault(match[0], len(ranks))), text)


def test_an_export_survives_the_round_trip_and_no_secret_is_shown_on_the_way(make_user):
    api = Api(make_user("Admin"))
    browser = signed_in(api.user)
    set_global("key", KNOWN[0], secret=True)
    Connection.objects.create(name="crm", sealed_password=seal(KNOWN[3]))

    def views_of(report_id):
        page = reverse("admin:workflows_importreport_change", args=[report_id])
        return [api.get(f"/import-reports/{report_id}"), browser.get(page)]

    @seed(5)
    @settings(
        max_examples=20,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(WORKFLOWS)
    @transaction.atomic
    def check(workflows):
        ids, callee, unmasked = furnish(), "By name", []
        for number, (steps, description, on_limit) in enumerate(workflows):
            nodes = [step(f"n{at}", kind, text, ids, callee) for at, (kind, text) in enumerate(steps)]
            definition = chain(node("start", "manualTrigger"), *nodes)
            workflow = create(None, Draft(f"Flow {number}", definition, description, note=description))
            limit_concurrency(None, workflow, on_limit and 2, on_limit)
            callee = str(workflow.pk)
            unmasked.append(api.get(f"/workflows/{callee}").json())
        shown = [
            *(api.get(f"/workflows/{callee}/{rest}") for rest in ("export", "versions", "versions/1")),
            browser.get(workflow_url("version", workflow, 1)),
            browser.get(workflow_url("history", workflow)),
        ]
        first = export_workflows(None).as_bytes()

        furnish()
        result = bring_in(first)
        second = export_workflows(None).as_bytes()
        # A file that no export has masked, whose references are now all unknown.
        shown.append(answer := api.post("/workflows/import", unmasked))
        shown += views_of(answer.json()["report"]["id"])

        assert without_ids_and_times(second) == without_ids_and_times(first)
        assert {each.state for each in result.report.dependencies} <= {"matched", "copied"}
        assert [each.status_code for each in shown] == [200] * len(shown)
        texts = [first.decode(), json.dumps(result.as_json()), *(each.text for each in shown)]
        assert [
            (at, found) for at, text in enumerate(texts) for found in re.findall(f".{{0,80}}{CORE}", text)
        ] == []
        transaction.set_rollback(True)

    check()
