"""The ways in which running a script fails, other than by the script's own errors."""


class PowerShellMissing(Exception):
    """The PowerShell that a step asks for is not on this server. Trying again will not help."""


class HostFailed(Exception):
    """A PowerShell process did not start. No script was sent to it."""


class RequestTooLarge(Exception):
    """The values for a script are past a limit or cannot be passed exactly, as the message says."""


class CapExceeded(Exception):
    """The script was killed for passing the cap that the message names."""


class HostLost(Exception):
    """The process died while it had the script, and not by the script's own exit."""
