"""Runs PowerShell on Windows machines over WinRM. Nothing here knows of Django."""
