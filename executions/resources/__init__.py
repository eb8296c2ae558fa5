"""The pages and routes of those kinds of resource that need runs or connectors, as for a connection test."""
