"""What can be done to workflows and globals. Each verb checks permissions and writes the audit entry."""
