import subprocess
import sys

AI_LIBRARIES = {"pydantic_ai", "openai", "mcp", "tree_sitter"}
PROBE = """
import sys, django
from django.core import checks
django.setup()
print(*sys.modules)
assert checks.run_checks(tags=["admin"]) == []
print(*sys.modules)
import nodepilot.urls
print(*sys.modules)
"""


def test_a_process_imports_pages_and_ai_libraries_only_when_it_needs_them():
    printed = subprocess.check_output([sys.executable, "-c", PROBE], text=True)

    started, checked, serving = (set(line.split()) for line in printed.splitlines())
    assert {"executions.activities.ai_agent", "executions.activities.llm_query"} <= started
    assert not started & {"nodepilot.core.admin", "workflows.admin", "jsonschema"}
    assert "workflows.admin" in checked
    assert not serving & AI_LIBRARIES
