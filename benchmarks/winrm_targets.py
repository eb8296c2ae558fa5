"""Times a two-second script on 50 targets: through NodePilot, and in a bare threaded pywinrm loop.

Both use the tests' WS-Man server, which runs in a process of its own. Every target's PowerShell starts on
this machine, so CPU time decides. Run it from the checkout: `.venv/bin/python -m benchmarks.winrm_targets`.
"""

import argparse
import os
import statistics
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import django
from winrm.protocol import Protocol

SCRIPT = "Start-Sleep -Seconds 2; 'done'"


class Cost(NamedTuple):
    """In seconds. All but the first are CPU time."""

    wall: float
    client: float
    listener: float
    powershell: float


def bare_loop(server: Any, hosts: list[str]) -> None:
    encoded = b64encode(SCRIPT.encode("utf-16-le")).decode()

    def on(host: str) -> bytes:
        account = f"{server.domain}\\{server.username}"
        protocol = Protocol(server.url(host), "ntlm", account, server.password, proxy=None)
        shell = protocol.open_shell()
        command = protocol.run_command(
            shell, "powershell", ["-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]
        )
        output: bytes = protocol.get_command_output(shell, command)[0]
        protocol.cleanup_command(shell, command)
        protocol.close_shell(shell)
        return output.strip()

    with ThreadPoolExecutor(len(hosts)) as threads:
        assert list(threads.map(on, hosts)) == [b"done"] * len(hosts)


def register(server: Any, hosts: list[str]) -> None:
    from workflows.models import Credential, Machine
    from workflows.resources.credentials.verbs import save_credential
    from workflows.resources.machines.verbs import save_machine

    credential = Credential(name="Benchmark", domain=server.domain, username=server.username)
    save_credential(None, credential, server.password)
    for host in hosts:
        save_machine(None, Machine(name=host, hostname=host, port=server.port, default_credential=credential))


def workflow_on(name: str, hosts: list[str]) -> Callable[[], None]:
    """One run with a step per target. Its credential has not logged on lately, so the guard is at work."""
    from executions.models import Execution
    from executions.verbs import start
    from workflows.models import Credential
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.publishing import publish

    nodes: list[Any] = [{"id": "start", "data": {"activityType": "manualTrigger"}}]
    for host in hosts:
        data = {"activityType": "runScript", "targetMachineId": host, "config": {"script": SCRIPT}}
        nodes.append({"id": host, "data": data})
    edges = [{"id": host, "source": "start", "target": host} for host in hosts]
    workflow = create(None, Draft(name, {"nodes": nodes, "edges": edges}))
    publish(None, workflow)

    def run() -> None:
        Credential.objects.update(last_logon_at=None)
        execution = start(None, workflow)
        while Execution.objects.live().exists():
            time.sleep(0.1)
        done = execution.steps.filter(status="Succeeded", output="done").count()
        assert done == len(hosts), set(execution.steps.values_list("error", flat=True))

    return run


def measure(server: Any, warm_up: Callable[[], None], work: Callable[[], None]) -> Cost:
    def clocks() -> Cost:
        return Cost(time.perf_counter(), time.process_time(), *server.cpu_seconds())

    # As it starts, PowerShell compiles whatever its last run needed. That must not be the other side's.
    warm_up()
    before = clocks()
    work()
    return Cost(*(now - then for now, then in zip(clocks(), before, strict=True)))


def report(name: str, rounds: list[Cost]) -> Cost:
    median = Cost(*map(statistics.median, zip(*rounds, strict=True)))
    print(
        f"{name:<14}{median.wall:6.1f} s (rounds: {', '.join(f'{cost.wall:.1f}' for cost in rounds)})   "
        f"CPU {sum(median[1:]):5.1f} s (client {median.client:.2f}, listener {median.listener:.2f}, "
        f"PowerShell {median.powershell:.2f})"
    )
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--targets", type=int, default=50, choices=range(1, 255), metavar="1..254")
    options = parser.parse_args()
    hosts = [f"127.0.0.{number + 1}" for number in range(options.targets)]
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {
            "NODEPILOT_HOME": home,
            "NODEPILOT_DATABASE_URL": "",
            "DJANGO_SETTINGS_MODULE": "nodepilot.settings",
        }
        django.setup()
        from executions.cluster.inline import driving
        from nodepilot.server.preparing import migrate

        migrate()
        with import_module("tests.support.wsman.apart").server_apart(hosts) as server, driving():
            register(server, hosts)
            sides: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {
                "Bare pywinrm": (partial(bare_loop, server, hosts[:1]), partial(bare_loop, server, hosts)),
                "NodePilot": (workflow_on("Warm-up", hosts[:1]), workflow_on("Targets", hosts)),
            }
            costs: dict[str, list[Cost]] = {name: [] for name in sides}
            for _ in range(options.rounds):
                for name, (warm_up, work) in sides.items():
                    costs[name].append(measure(server, warm_up, work))
    bare, ours = (report(name, rounds) for name, rounds in costs.items())
    print(f"NodePilot / bare = {ours.wall / bare.wall:.2f} (CPU: {sum(ours[1:]) / sum(bare[1:]):.2f})")


if __name__ == "__main__":
    main()
