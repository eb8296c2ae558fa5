"""Breakpoints, overrides and tests of a single step."""
