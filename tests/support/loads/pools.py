"""One workflow takes all the query processes or PowerShell hosts that it can, or spoils a host."""

import tempfile
from pathlib import Path

from tests.support.definitions import chain, graph, node
from tests.support.engine import wait_until
from tests.support.loads import load

_RUNAWAY = "($f := function($n) { $f($n + 1) }; $f(0))"


def _script(text, **config):
    return node("s", "runScript", {"script": text, **config})


@load("sqlite", "postgresql")
def runaway_queries(site):
    items = site.size(6, 64)
    body = graph([node("spin", "transform", {"expression": _RUNAWAY})])
    loop = node("loop", "forEach", {"items": list(range(items)), "maxParallelism": items, "inline": body})
    hog, small = (
        site.publish(chain(loop)),
        site.publish(chain(node("sum", "transform", {"expression": "1+1"}))),
    )

    def waiting():
        return site.installation.sql("SELECT id FROM executions_stepwait WHERE things = 'query processes'")

    with site.bystander():
        run = site.installation.execute(hog)
        wait_until(lambda: len(waiting()) >= items - 4, what="the items to wait")
        for _ in range(site.size(1, 5)):
            site.small_run(small)
        assert waiting()
        site.installation.api("POST", f"/executions/{run}/cancel")
        assert site.installation.finish(run)["status"] == "Cancelled"


@load("sqlite", "postgresql")
def a_script_throws_with_a_file_open(site):
    with tempfile.TemporaryDirectory() as folder, site.bystander():
        opens = f"$file = [IO.File]::Open('{Path(folder, 'file')}', 'OpenOrCreate', 'ReadWrite', 'None')\n"
        attempts = site.size(1, 3)
        spoils = opens + "$file.SetLength($file.Length + 1); $PSStyle.Progress.MaxWidth = 77\n"
        spoils += "[AppDomain]::CurrentDomain.SetData('file', $file); throw 'no'"
        checks = opens + f"if ($file.Length -ne {attempts}) {{ throw 'An attempt found the file locked.' }}\n"
        checks += (
            "if ($PSStyle.Progress.MaxWidth -eq 77 -or [AppDomain]::CurrentDomain.GetData('file')) { exit 1 }"
        )
        careless = site.publish(chain(_script(spoils, retry={"maxAttempts": attempts, "initialDelayMs": 0})))
        other = site.publish(chain(_script(checks)))

        assert site.installation.finish(site.installation.execute(careless))["status"] == "Failed"
        for _ in range(site.size(1, 3)):
            site.small_run(other)
