"""What `executions` fills in at start-up, since this package may not import it."""

run_figures: str
"""The dotted path of the serializer that adds a workflow's runs to the API's answers."""
