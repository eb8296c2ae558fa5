"""Queries on JSON and XML: pure functions, and the processes that run them away from the driver."""
