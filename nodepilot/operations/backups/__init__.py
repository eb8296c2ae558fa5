"""Backups: `envelope` is the encrypted file, `tables` its rows, `writing` and `restoring` the two verbs."""
