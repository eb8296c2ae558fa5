"""What uses a resource or a workflow, and the refusal of changes that would pull it away."""
