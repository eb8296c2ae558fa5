"""What agents can do. Every limit is enforced here, whatever a prompt says."""
