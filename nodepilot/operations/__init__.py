"""Backups, the doctor, metrics, retention and keys."""
