"""Drags a step across the designer in headless Chromium, in a small graph and in a large one.

Run it from the checkout: `.venv/bin/python -m benchmarks.designer_drag`.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any

from playwright.sync_api import Page, sync_playwright

PASSWORD = "only for this benchmark"
SMALL = 10

# One mouse move per frame, from inside the page, so that the driver's round trips are not measured.
_DRAG = """async (step, frames) => {
  const { x, y } = step.getBoundingClientRect();
  const send = (target, type, frame) => target.dispatchEvent(new MouseEvent(type, {
    bubbles: true, view: window, buttons: 1,
    clientX: x + 5 + 100 * Math.sin(frame / 6), clientY: y + 3 + 120 * (1 - Math.cos(frame / 6)),
  }));
  const [times, places] = [[], new Set()];
  send(step, "mousedown", 0);
  for (let frame = 1; frame <= frames; frame++) {
    send(window, "mousemove", frame);
    times.push(await new Promise(requestAnimationFrame));
    places.add(step.style.transform);
  }
  send(window, "mouseup", frames);
  if (places.size < 10) throw new Error("The step did not follow the mouse.");
  return times.slice(1).map((time, index) => time - times[index]);
}"""


def grid(count: int) -> dict[str, Any]:
    """Rows of twenty steps. Every edge has a label, and every fifth step also leads to the next row."""
    nodes = [
        {
            "id": f"s{index}",
            "position": {"x": index % 20 * 320, "y": index // 20 * 120},
            "data": {"activityType": "log", "config": {"message": "Hello"}},
        }
        for index in range(count)
    ]
    pairs = [(index, index + 1) for index in range(count - 1) if index % 20 < 19]
    pairs += [(index, index + 21) for index in range(0, count - 21, 5)]
    edges = [
        {"id": f"{a}-{b}", "source": f"s{a}", "target": f"s{b}", "data": {"label": "on"}} for a, b in pairs
    ]
    return {"nodes": nodes, "edges": edges}


@contextmanager
def web_server(home: Path) -> Iterator[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NODEPILOT_")}
    environment |= {"NODEPILOT_HOME": str(home), "NODEPILOT_ADMIN_PASSWORD": PASSWORD}
    command, log = [sys.executable, "-m", "nodepilot", "web", "--port", "0"], home / "log"
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, stdout=file, stderr=file) as server,
    ):
        try:
            while not (address := re.search(r"running at (http://\S+)/", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                sleep(0.2)
            yield address[1]
        finally:
            server.terminate()


def open_graph(page: Page, count: int) -> None:
    body = {"name": f"{count} steps", "definitionJson": json.dumps(grid(count))}
    token = next(cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "csrftoken")
    workflow = page.request.post("/api/workflows", data=body, headers={"X-CSRFToken": token}).json()
    page.goto(f"/admin/workflows/workflow/{workflow['id']}/designer/")
    page.get_by_role("button", name="warning").wait_for()


def measure(page: Page, title: str, frames: int) -> float:
    """Returns the mean time from frame to frame."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.wait_for_timeout(1000)
    gaps = page.locator('.react-flow__node[data-id="s2"]').evaluate(_DRAG, frames)
    metrics = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
    mean, slow = statistics.mean(gaps), statistics.quantiles(gaps, n=20)[-1]
    busy = 1000 * metrics["TaskDuration"] / frames
    print(f"{title:<32}{1000 / mean:6.1f} frames/s, 95% within {slow:5.1f} ms, main thread {busy:4.1f} ms")
    page.keyboard.press("Control+z")
    return float(mean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--frames", type=int, default=300)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        web_server(Path(home)) as url,
        sync_playwright() as playwright,
    ):
        path = shutil.which("chromium") or shutil.which("chromium-headless-shell")
        browser = playwright.chromium.launch(executable_path=path)
        page = browser.new_context(base_url=url, viewport={"width": 1366, "height": 768}).new_page()
        page.set_default_timeout(120_000)
        page.goto("/admin/login/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", PASSWORD)
        page.click("[type=submit]")
        page.wait_for_url("/admin/")
        open_graph(page, SMALL)
        small = measure(page, f"{SMALL} steps", options.frames)
        open_graph(page, options.nodes)
        near = measure(page, f"{options.nodes} steps, as it opens", options.frames)
        page.get_by_role("button", name="Show everything").click()
        whole = measure(page, f"{options.nodes} steps, all in view", options.frames)
    print(
        f"Frame time against {SMALL} steps: {near / small:.2f} as it opens, {whole / small:.2f} all in view"
    )


if __name__ == "__main__":
    main()
