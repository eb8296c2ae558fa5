"""Where NTLM has lately worked while no domain controller answered.

A firewall may hide the controllers for good, and every logon would then wait for them first.
"""

import time
from dataclasses import dataclass
from functools import lru_cache

from executions.connectors.winrm.kerberos_errors import KerberosUnusable

REMEMBERED_SECONDS = 3600.0


@dataclass
class Outage:
    _reason: str = ""
    _until: float = 0

    @property
    def error(self) -> KerberosUnusable | None:
        """None if Kerberos is to be tried."""
        return KerberosUnusable(self._reason, permanent=False) if time.monotonic() < self._until else None

    def note(self, error: KerberosUnusable) -> None:
        self._reason, self._until = str(error), time.monotonic() + REMEMBERED_SECONDS

    def forget(self) -> None:
        self._until = 0


@lru_cache(maxsize=10_000)
def outage_for(host: str, port: int, username: str) -> Outage:
    return Outage()
