class QueryError(ValueError):
    """A query cannot be answered. The message is written for the operator."""
