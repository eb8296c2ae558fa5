"""Trigger keys, with which other systems start workflows through the API."""
