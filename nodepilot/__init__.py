"""NodePilot: agentless workflow automation."""
