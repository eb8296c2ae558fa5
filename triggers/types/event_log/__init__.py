"""The trigger that polls a Windows event log."""
