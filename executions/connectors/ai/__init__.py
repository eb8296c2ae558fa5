"""Clients for language models and MCP servers. All but `endpoints` need the `ai` extra."""
