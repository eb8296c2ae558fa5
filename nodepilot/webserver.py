"""The web server's process, which the supervisor starts as `python -m nodepilot.webserver HOST PORT`."""

import sys

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from nodepilot.stop_requests import on_end_of_input


def main(host: str, port: int) -> None:
    server = Granian(
        "nodepilot.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        # Each thread keeps a database connection.
        blocking_threads=8,
        backpressure=512,
        log_level=LogLevels.error,
        workers_kill_timeout=5,
    )
    on_end_of_input(server.signal_handler_interrupt)
    server.serve()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
