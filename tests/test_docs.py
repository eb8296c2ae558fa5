import json
import os
import re
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

from nodepilot.management.commands.reference import settings_page
from nodepilot.settings.variables import SECTIONS
from workflows.definition.catalog import catalog
from workflows.definition.reference_page import reference_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*/*.md"))]


def test_the_reference_page_is_current():
    assert (ROOT / "docs/reference/node-types.md").read_text("utf-8") == reference_page(catalog)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    links = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
        }
        for page in PAGES
    }

    assert [target for targets in links.values() for target in targets if not target.exists()] == []
    assert set(PAGES[1:]) <= links[PAGES[0]]


def test_every_link_to_a_section_finds_its_heading():
    def anchors_of(page):
        headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = [
        (page, target, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text("utf-8"))
    ]

    assert len(links) > 10
    assert [
        f"{page.name}: {target}#{anchor}"
        for page, target, anchor in links
        if anchor not in anchors_of(page.parent / target if target else page)
    ] == []


def test_the_settings_page_is_current():
    assert (ROOT / "docs/reference/settings.md").read_text("utf-8") == settings_page()


def test_every_variable_that_the_manual_or_the_source_names_is_declared():
    packages = ("nodepilot", "workflows", "executions", "triggers")
    source = "".join(file.read_text("utf-8") for name in packages for file in (ROOT / name).rglob("*.py"))
    manual = "".join(page.read_text("utf-8") for page in PAGES if page.name != "CONTRIBUTING.md")
    named = set(re.findall(r'"NODEPILOT_(\w+)"', source) + re.findall(r'given\("([A-Z_]+)"', source))
    named |= set(re.findall(r"NODEPILOT_(\w+)", manual))
    between_processes = {"CLUSTER_INSTANCE", "THROWAWAY_HOME"}

    assert named - between_processes == {each.name for section in SECTIONS for each in section.variables}


def test_the_plug_in_example_runs_as_the_page_gives_it(tmp_path):
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split("## Adding a node type")[1]
    module, project = (
        re.search(f"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("python", "toml")
    )
    ((group, points),) = tomllib.loads(project)["project"]["entry-points"].items()
    (tmp_path / "shout.py").write_text(module)
    (tmp_path / "shout-1.dist-info").mkdir()
    (tmp_path / "shout-1.dist-info/METADATA").write_text("Name: shout\nVersion: 1\n")
    (tmp_path / "shout-1.dist-info/entry_points.txt").write_text(f"[{group}]\nshout = {points['shout']}\n")
    steps = {
        "manualTrigger": {},
        "shout": {"text": "hello, {{manual.name}}"},
        "returnData": {"data": {"text": "{{shout.output}}", "length": "{{shout.param.length}}"}},
    }
    definition = {
        "nodes": [{"id": name, "data": {"activityType": name, "config": steps[name]}} for name in steps],
        "edges": [{"id": source, "source": source, "target": target} for source, target in pairwise(steps)],
    }
    (tmp_path / "workflow.json").write_text(json.dumps(definition))

    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", "run", tmp_path / "workflow.json", "-p", "name=Ada", "--json"],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "DJANGO_SETTINGS_MODULE": "nodepilot.settings"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["result"] == {"text": "HELLO, ADA", "length": "10"}
