import ipaddress
import socket
from typing import Annotated, Literal

import psutil
from django.conf import settings
from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext, StepError
from executions.activities.failures import PermanentError
from executions.activities.operation_config import WindowsText
from executions.activities.remote import RemoteActivity
from executions.activities.windows.functions import require_windows, run_on_windows
from executions.remote.targets import target_of
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.hints import When

_SWITCHES = {"shutdown": "/s", "restart": "/r", "hibernate": "/h", "abort": "/a"}
_DELAYED = ("shutdown", "restart")
_SECONDS_TO_ANSWER = 5
"""Without a delay, Windows can end PowerShell before it has answered."""
# The limits of shutdown.exe. It counts a message in UTF-16.
_LONGEST_DELAY_SECONDS = 315_360_000
_MOST_MESSAGE_BYTES = 2 * 512


@catalog.register
class PowerManagement(RemoteActivity):
    """Shuts down, restarts or hibernates a Windows machine, or aborts a pending shutdown."""

    name = "powerManagement"
    icon = "power"

    class Config(NodeConfig):
        action: Literal["shutdown", "restart", "hibernate", "abort"] = Field(
            description="`abort` succeeds even if no shutdown is pending."
        )
        delay_seconds: Annotated[int | None, When("action", "shutdown", "restart")] = Field(
            default=None,
            ge=0,
            le=_LONGEST_DELAY_SECONDS,
            description="For `shutdown` and `restart`: how long Windows waits. The step does not wait. "
            f"Empty means {_SECONDS_TO_ANSWER}, or 0 if `force` is off.",
        )
        force: Annotated[bool, When("action", "shutdown", "restart")] = Field(
            default=True, description="Close programs without asking. It cannot be off with a delay."
        )
        message: Annotated[WindowsText, When("action", "shutdown", "restart")] = Field(
            default="", description="For `shutdown` and `restart`: shown to users; at most 512 characters."
        )

        @field_validator("force")
        @classmethod
        def _can_be_honoured(cls, force: bool, info: ValidationInfo) -> bool:
            if not force and info.data.get("delay_seconds") and info.data.get("action") in _DELAYED:
                raise ValueError("cannot be off with delaySeconds, since Windows forces after any delay")
            return force

        @field_validator("message")
        @classmethod
        def _fits_one_line(cls, text: str, info: ValidationInfo) -> str:
            line = " ".join(filter(None, map(str.strip, text.splitlines())))
            is_used = info.data.get("action") in _DELAYED
            if is_used and len(line.encode("utf-16-le", "replace")) > _MOST_MESSAGE_BYTES:
                raise ValueError("must have at most 512 characters, which is all that Windows shows")
            return line

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        require_windows(step)
        if config.action in ("shutdown", "restart", "hibernate"):
            _spare_the_server(config.action, step)
        arguments = {"Action": config.action, "Words": _words_for(config)}
        return Done(run_on_windows(step, "power_management.ps1", arguments, reads_only=False)["Text"])


def _spare_the_server(action: str, step: StepContext) -> None:
    if settings.NODEPILOT_ALLOW_SERVER_POWER:
        return
    if target := target_of(step):
        try:
            if not is_this_server(target.machine.hostname):
                return
        except OSError as error:
            raise StepError(f"The name '{target.machine.hostname}' does not resolve: {error}") from None
    raise PermanentError(
        f"The target is the NodePilot server itself, so '{action}' is refused. "
        "An admin can allow it with NODEPILOT_ALLOW_SERVER_POWER."
    )


def _words_for(config: PowerManagement.Config) -> list[str]:
    words = [_SWITCHES[config.action]]
    if config.action in _DELAYED:
        usual = _SECONDS_TO_ANSWER if config.force else 0  # Any delay would force.
        words += ["/t", str(usual if config.delay_seconds is None else config.delay_seconds)]
        if config.force:
            words.append("/f")
        if config.message:
            words += ["/c", config.message]
    return words


def is_this_server(hostname: str) -> bool:
    """Raises OSError if the name does not resolve."""
    own_name = socket.gethostname().lower()
    if hostname.lower().removesuffix(".") in (own_name, own_name.partition(".")[0]):
        return True
    own = {
        _address(each.address)
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }
    found = (_address(str(entry[4][0])) for entry in socket.getaddrinfo(hostname, None))
    return any(address.is_loopback or address.is_unspecified or address in own for address in found)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(text.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address
