"""The checks' own process. Its store is a throwaway, so the installation gets none of their runs.

It reads its order as one line of JSON, prints the report's lines, and stops early when its input ends.
"""

import json
import logging
import sys
from contextlib import closing

from nodepilot.core.booting import set_up_django
from nodepilot.home import throwaway_home
from workflows.definition.values import Json

_INTERRUPTED = 130


def main() -> None:
    order = json.loads(sys.stdin.readline())
    with throwaway_home():
        set_up_django()
        sys.exit(_carry_out(order))


def _carry_out(order: Json) -> int:
    from django.conf import settings
    from django.db import connection

    from executions.cluster.inline import driving
    from nodepilot.core.crypto import seal
    from nodepilot.operations.machine_check.checks import CHECKS
    from nodepilot.operations.machine_check.report import FAILED, LOGON, PASSED, Report, run_checks
    from nodepilot.operations.machine_check.steps import Steps
    from nodepilot.server import preparing
    from nodepilot.server.process import on_end_of_input, on_signals
    from workflows.models import Credential, Machine

    preparing.migrate_throwaway_store("check-machine")
    # The report has what steps say.
    logging.disable(logging.INFO)
    for name in ("executions.steps", "executions.runs"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    # They restrict the authors of workflows, not the operator who types the command.
    settings.NODEPILOT_FILE_ROOTS, settings.NODEPILOT_PROBE_HOSTS = [], ["localhost"]
    credential = None
    if account := order.get("credential"):
        credential = Credential.objects.create(sealed_password=seal(order["password"]), **account)
    steps = Steps(Machine.objects.create(default_credential=credential, **order["machine"]), order["folder"])
    on_signals(steps.interrupted.set)
    on_end_of_input(steps.interrupted.set)
    report = Report(_print)
    report.add(PASSED, LOGON)
    # Windows cannot remove the store while it is open.
    with closing(connection), driving():
        run_checks(steps, CHECKS, report)
    report.conclude()
    if steps.interrupted.is_set():
        return _INTERRUPTED
    return 1 if report.counts[FAILED] else 0


def _print(line: str) -> None:
    print(line, flush=True)


if __name__ == "__main__":
    main()
