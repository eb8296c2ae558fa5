"""Runs a workflow on the real planner, in memory, with every outside step replaced."""
