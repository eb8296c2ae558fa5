"""The routes for workflows and for what they use: folders, machines, credentials, globals, node types."""
