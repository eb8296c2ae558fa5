"""The trigger of runs that people, API clients and other workflows start."""
