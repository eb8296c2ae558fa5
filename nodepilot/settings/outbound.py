"""Settings of the steps that reach other systems: HTTP, SQL and email."""
