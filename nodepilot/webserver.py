"""The web server's process, which the supervisor starts as `python -m nodepilot.webserver HOST PORT`."""

import signal
import sys

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from nodepilot.stop_requests import on_end_of_input


def main(host: str, port: int) -> None:
    on_end_of_input(lambda: signal.raise_signal(signal.SIGTERM))
    Granian(
        "nodepilot.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        # Each thread keeps a database connection.
        blocking_threads=8,
        backpressure=512,
        log_level=LogLevels.error,
        workers_kill_timeout=5,
    ).serve()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
