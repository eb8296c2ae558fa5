"""Imports a SCOrch export that it writes itself, and one ten times that size, each in a new installation.

Run it from the checkout: `.venv/bin/python -m benchmarks.scorch`. It needs Linux or macOS.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import pairwise
from pathlib import Path
from xml.sax.saxutils import escape

RUNBOOKS_PER_FOLDER = 3
# Real exports are mostly bookkeeping: this gives a runbook their size of about 50 kB.
UNSET = "".join(f'<Unset{number} datatype="null"></Unset{number}>' for number in range(64))


def guid(*parts: object) -> str:
    return f"{{{uuid.uuid5(uuid.NAMESPACE_OID, repr(parts))}}}"


def tags(**values: object) -> str:
    return "".join(f"<{tag}>{escape(str(value))}</{tag}>" for tag, value in values.items())


def runbook(number: int) -> str:
    """A chain of six activities with four failure branches. It calls the runbook before it."""

    def item(name: str, kind: str, content: str, row: int = 0) -> str:
        head = tags(UniqueID=guid(number, name), Name=name, ObjectTypeName=kind, PositionY=75 * row)
        return f"<Object>{head}{UNSET}{content}</Object>"

    def data(name: str, field: str) -> str:
        return f"\\`d.T.~Ed/{guid(number, name)}.{field}\\`d.T.~Ed/"

    def entry(tag: str, **values: object) -> str:
        return f"<{tag}><Entry>{tags(**values)}</Entry></{tag}>"

    def link(source: str, target: str, status: str) -> str:
        ends = tags(SourceObject=guid(number, source), TargetObject=guid(number, target))
        return item(
            source + target, "Link", ends + entry("TRIGGERS", Data=guid(number, source), Value=status)
        )

    given = data("Start", guid("input"))
    script = tags(
        ScriptBody=f"$xml = '<a>{given}</a>'\n" * 20,
        PublishedData=entry("ItemRoot", Name="Xml", Variable="xml"),
    )
    chain = {
        "Start": ("Custom Start", entry("CUSTOM_START_PARAMETERS", UniqueID=guid("input"), Value="name")),
        "Check": (
            "Compare Values",
            tags(StringToCompare=given, StringTestOption=2, StringToCompareTo=number),
        ),
        "Build": ("Run .Net Script", script),
        "Call": ("Trigger Policy", tags(PolicyObjectID=guid(abs(number - 1)), WaitToComplete="TRUE")),
        "Query": ("Query XML", tags(XmlBlock=data("Build", "Xml"), XmlTag="/a")),
        "End": ("Publish Policy Data", entry("PUBLISH_POLICY_DATA", Key="out", Value=f"[Upper('{given}')]")),
    }
    objects = [item(name, *activity) for name, activity in chain.items()]
    objects += [link(*pair, "success") for pair in pairwise(chain)]
    for name in list(chain)[1:-1]:
        returned = entry("PUBLISH_POLICY_DATA", Key="out", Value=data(name, "ErrorSummary.Text"))
        objects += [
            item(f"{name} failed", "Publish Policy Data", returned, 1),
            link(name, f"{name} failed", "failed"),
        ]
    return f"<Policy>{tags(UniqueID=guid(number), Name=f'Runbook {number}')}{''.join(objects)}</Policy>"


def write_export(path: Path, runbooks: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("<ExportData><Policies>")
        for first in range(0, runbooks, RUNBOOKS_PER_FOLDER):
            numbers = range(first, min(first + RUNBOOKS_PER_FOLDER, runbooks))
            file.write(f"<Folder>{tags(Name=f'Folder {first}')}{''.join(map(runbook, numbers))}</Folder>")
        file.write("</Policies></ExportData>")


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(path: Path) -> dict[str, float]:
    """Without the start of the process and the migrations, which would flatter the ratio."""
    import django

    django.setup()
    from nodepilot.server import preparing
    from workflows.portability.formats import read_path
    from workflows.portability.importing import import_bundle
    from workflows.portability.scorch.elements import parts_of

    preparing.migrate()
    write_export(warm_up := path.with_name("warm-up.ois_export"), 2)
    import_bundle(None, read_path(warm_up), dry_run=True)
    at_start = peak_mib()
    with path.open("rb") as file:
        runbooks = sum(1 for _ in parts_of(file))
    parsed, started = peak_mib(), time.process_time()
    answer = import_bundle(None, read_path(path)).as_json()
    seconds = time.process_time() - started
    if (answer["created"], answer["errors"]) != (runbooks, []):
        raise SystemExit(f"The import went wrong: {answer['errors'][:3]}")
    return {"seconds": seconds, "parsing": parsed - at_start, "importing": peak_mib() - at_start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runbooks", type=int, default=22, help="in the smaller file")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options.measure)))
        return
    print("| Runbooks | File, MiB | CPU seconds | Peak growth, parsing, MiB | Whole import, MiB |")
    print("| --- | --- | --- | --- | --- |")
    seconds = []
    for runbooks in (options.runbooks, 10 * options.runbooks):
        with tempfile.TemporaryDirectory() as home:
            write_export(path := Path(home, "runbooks.ois_export"), runbooks)
            environment = {
                key: value for key, value in os.environ.items() if not key.startswith("NODEPILOT_")
            }
            environment |= {"NODEPILOT_HOME": home, "DJANGO_SETTINGS_MODULE": "nodepilot.settings"}
            command = [sys.executable, "-m", "benchmarks.scorch", "--measure", str(path)]
            printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
            got, size = json.loads(printed.splitlines()[-1]), path.stat().st_size / 2**20
        seconds.append(got["seconds"])
        memory = f"{got['parsing']:.1f} | {got['importing']:.1f}"
        print(f"| {runbooks} | {size:.1f} | {got['seconds']:.2f} | {memory} |")
    print(f"\nTen times the size takes {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
