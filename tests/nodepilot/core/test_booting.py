import json
import subprocess
import sys

PROBE = """
import django, json, sys
django.setup()
import executions.cluster.tasks, nodepilot.management.commands.run, nodepilot.management.serving
worker = list(sys.modules)
import nodepilot.urls
print(json.dumps([worker, list(sys.modules)]))
"""


def test_a_process_loads_only_what_it_needs_to_start(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
    monkeypatch.delenv("NODEPILOT_DATABASE_URL", raising=False)

    worker, web = map(set, json.loads(subprocess.check_output([sys.executable, "-c", PROBE])))

    assert {"executions.activities.ai.ai_agent", "executions.activities.ai.llm_query"} <= worker
    assert not web & {"pydantic_ai", "openai", "mcp", "tree_sitter"}
    assert not worker & {
        "nodepilot.admin",
        "rest_framework.fields",
        "psycopg",
        "requests",
        "jsonpath",
        "lxml",
    }
