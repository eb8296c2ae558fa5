"""Drives runs: the planner decides, the driver acts, the store commits."""
