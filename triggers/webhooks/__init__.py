"""Incoming webhooks: who may call, and what a call hands to its run."""
