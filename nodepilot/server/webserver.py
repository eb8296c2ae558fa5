"""The web server's process. The supervisor starts it with a host and a port."""

import sys

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from nodepilot.server.process import on_end_of_input
from nodepilot.settings import LOGGING


def main(host: str, port: int) -> None:
    ours = {key: LOGGING[key] for key in ("formatters", "handlers", "root")}
    server = Granian(
        "nodepilot.server.wsgi:application_for_granian",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        # Each thread keeps a database connection.
        blocking_threads=8,
        backpressure=512,
        log_level=LogLevels.error,
        # Its own lines go the way of ours, in the same format.
        log_dictconfig={"loggers": {"_granian": {"handlers": [], "propagate": True}}, **ours},
        workers_kill_timeout=5,
    )
    on_end_of_input(server.signal_handler_interrupt)
    server.serve()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
