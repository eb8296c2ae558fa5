"""The WinRM transport. Its entry is `session.WinRmSession`."""
