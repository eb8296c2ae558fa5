"""A WinRM listener on loopback, with real NTLM, Kerberos, TLS and pwsh behind it."""

from tests.support.wsman.server import WsManServer

__all__ = ["WsManServer"]
