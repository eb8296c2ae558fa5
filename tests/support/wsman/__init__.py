"""A WinRM listener on loopback, with real NTLM, real TLS and real pwsh behind it."""

from tests.support.wsman.server import WsManServer

__all__ = ["WsManServer"]
