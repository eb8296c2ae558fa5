"""Runs PowerShell scripts. Nothing here imports Django.

`request` and `reply` speak to the wrapper in scripts/ and know no transport. `host` and `pool` carry
them to processes on this server, and `command` hands them to a transport.
"""
