"""Times a two-second script on 50 targets: through NodePilot, and in a bare threaded pywinrm loop.

Both use the tests' WS-Man server, so every target's PowerShell starts on this machine. Run it from the
checkout: `.venv/bin/python -m benchmarks.winrm_targets`.
"""

import argparse
import os
import statistics
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import django
from winrm.protocol import Protocol

HOSTS = [f"127.0.0.{number}" for number in range(1, 51)]
SCRIPT = "Start-Sleep -Seconds 2; 'done'"


def bare_loop(server: Any) -> None:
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

    with ThreadPoolExecutor(len(HOSTS)) as threads:
        assert list(threads.map(on, HOSTS)) == [b"done"] * len(HOSTS)


def workflow_on(server: Any) -> Callable[[], None]:
    """One run with a step per target. Its credential has not logged on lately, so the guard is at work."""
    from executions.models import Execution
    from executions.verbs import start
    from workflows.models import Credential, Machine
    from workflows.verbs.credentials import save_credential
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.machines import save_machine
    from workflows.verbs.publishing import publish

    credential = Credential(name="Benchmark", domain=server.domain, username=server.username)
    save_credential(None, credential, server.password)
    nodes: list[Any] = [{"id": "start", "data": {"activityType": "manualTrigger"}}]
    for host in HOSTS:
        save_machine(None, Machine(name=host, hostname=host, port=server.port, default_credential=credential))
        data = {"activityType": "runScript", "targetMachineId": host, "config": {"script": SCRIPT}}
        nodes.append({"id": host, "data": data})
    edges = [{"id": host, "source": "start", "target": host} for host in HOSTS]
    workflow = create(None, Draft("Targets", {"nodes": nodes, "edges": edges}))
    publish(None, workflow)

    def run() -> None:
        Credential.objects.update(last_logon_at=None)
        execution = start(None, workflow)
        while Execution.objects.live().exists():
            time.sleep(0.05)
        done = execution.steps.filter(status="Succeeded", output="done").count()
        assert done == len(HOSTS), set(execution.steps.values_list("error", flat=True))

    return run


def seconds(work: Callable[[], None]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {
            "NODEPILOT_HOME": home,
            "NODEPILOT_DATABASE_URL": "",
            "DJANGO_SETTINGS_MODULE": "nodepilot.settings",
        }
        django.setup()
        from executions.inline import driving
        from nodepilot.preparing import migrate

        migrate()
        with import_module("tests.support.wsman").WsManServer(hosts=HOSTS) as server, driving():
            ours = workflow_on(server)
            times = [(seconds(lambda: bare_loop(server)), seconds(ours)) for _ in range(rounds)]
    bare, nodepilot = (statistics.median(column) for column in zip(*times, strict=True))
    for name, median, column in (("Bare pywinrm", bare, 0), ("NodePilot", nodepilot, 1)):
        print(f"{name:<14}{median:6.1f} s   (rounds: {', '.join(f'{pair[column]:.1f}' for pair in times)})")
    print(f"NodePilot / bare = {nodepilot / bare:.2f}")


if __name__ == "__main__":
    main()
